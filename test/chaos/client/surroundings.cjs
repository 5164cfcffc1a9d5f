// Changes what this one process sees of the clock and the network, in all its threads. It is CommonJS because a new
// thread loads it with --require.
const { syncBuiltinESMExports } = require("node:module");
const { Socket } = require("node:net");
const threads = require("node:worker_threads");

const SETTINGS = "surroundings";

/** Returns the way to set the date off by some milliseconds. */
exports.surround = ({ proxyPorts, clockSpeed }) => {
  const dateOffset = new BigInt64Array(new SharedArrayBuffer(8));
  const settings = { proxyPorts, clockSpeed, dateOffset };
  apply(settings);
  passToThreads(settings);
  return (offset) => Atomics.store(dateOffset, 0, BigInt(offset));
};

if (!threads.isMainThread) apply(threads.getEnvironmentData(SETTINGS));

function apply({ proxyPorts, clockSpeed, dateOffset }) {
  shiftDate(dateOffset);
  setClockSpeed(clockSpeed);
  connectThrough(proxyPorts);
}

function passToThreads(settings) {
  threads.setEnvironmentData(SETTINGS, settings);
  threads.Worker = class extends threads.Worker {
    constructor(source, options = {}) {
      super(source, { ...options, execArgv: [...(options.execArgv ?? []), "--require", __filename] });
    }
  };
  syncBuiltinESMExports();
  process.on("worker", (worker) => {
    if (!(worker instanceof threads.Worker)) throw new Error("A thread was started that no fault of a link can reach.");
  });
}

function shiftDate(offset) {
  const TrueDate = Date;
  globalThis.Date = class extends TrueDate {
    constructor(...given) {
      super(...(given.length > 0 ? given : [Date.now()]));
    }
    static now = () => TrueDate.now() + Number(Atomics.load(offset, 0));
  };
}

/** The speed never changes, so both monotonic clocks agree with each other and between threads, as real ones do. */
function setClockSpeed(speed) {
  const [trueNow, trueNanoseconds] = [performance.now.bind(performance), process.hrtime.bigint];
  const millionths = BigInt(Math.round(speed * 1e6));
  const bigint = () => (trueNanoseconds() * millionths) / 1_000_000n;
  performance.now = () => (trueNow() * Number(millionths)) / 1e6;
  process.hrtime = ([seconds, nanoseconds] = [0, 0]) => {
    const elapsed = bigint() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
    return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
  };
  process.hrtime.bigint = bigint;
}

/** Sends connections through this client's proxies, also those to nodes that a Sentinel or a Cluster names. */
function connectThrough(proxyPorts) {
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...given) {
    const [options] = given.flat();
    options.port = proxyPorts[options.port] ?? options.port;
    return connect.apply(this, given);
  };
}
