-- A fence rises with the clock, so it keeps rising after a restart that lost the counter.
local function nextFence()
  lastFence = lastFence < micros and micros or lastFence + 1
  return lastFence
end
