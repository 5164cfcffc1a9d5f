-- Takes in one value of a gather or a route, unless all of its ids were seen before.
-- @needs delivery/jobs delivery/share engine/log record/records record/names

local MAX_KEY_VALUES, MAX_KEY_BYTES = 10000, 67108864

-- A value's id is a fence as text. Formatting its two halves as integers is several times quicker than as a double.
local function idOf(fence)
  return string.format('%d%08d', (fence - fence % 1e8) / 1e8, fence % 1e8)
end

-- An inline caller watches its job. This is the latest time at which that can become ready.
local function watchedUntil(params)
  return params.inline and now + params.quiet
end

-- Returns false if the key's last job takes no more.
local function append(q, line, id, bytes, timing, params)
  local job = fetch(q, 'j' .. line.tail)
  if not job.open or job.count >= timing.maxItems or job.bytes + bytes > MAX_JOB_BYTES then return false end
  job.parts, job.count, job.bytes, job.lastAt = job.parts .. ' ' .. id, job.count + 1, job.bytes + bytes, now
  job.watched = watchedUntil(params) or job.watched
  line.count, line.bytes, q.waiting = line.count + 1, line.bytes + bytes, q.waiting + 1
  if job.count == timing.maxItems then
    job.open, job.readyAt = nil, now
    if line.head == line.tail then schedule(q, line.head, now) end
  end
  store(q, 'j' .. line.tail, job)
  store(q, q.linePrefix .. job.key, line)
  return true
end

-- Params: keep; maxBacklog for a route; gathers; inline, with quiet, maxWait and maxItems.
-- Payload: the JSON array [key, id…], a line feed, and the value. The key is false for none, or true for the
-- operation's own.
-- Without an id the token stands in for one, so that a repeat is recognised.
-- Outcomes: added, duplicate (detail of both: the value's id), refused (detail: the limit, which is key, count or bytes).
operations['delivery.add'] = function(field, token, params, payload)
  local q, ids = openQueue(params), cjson.decode(string.sub(payload, 1, string.find(payload, '\n', 1, true) - 1))
  local key, label, owner = table.remove(ids, 1) or nil, string.sub(field, #q.kind + 2), ownerOf(token)
  if key == true then key = label end
  local newFields, hasNew, earlier, own = {}, false, nil, nil
  for i = 1, math.max(#ids, 1) do
    local idKey = ids[i] and idField(q.id, ids[i], now + params.keep) or 'add:' .. token
    local kind, _, fence, _, recordOwner = decodeRecord(read(records, idKey))
    newFields[i], hasNew, earlier = not kind and idKey, hasNew or not kind, earlier or fence
    if recordOwner == owner then own = fence end
  end
  -- The operation's own event is under the first id. The others can be looked up as well.
  local function logOthers()
    for i = 2, #ids do log(params.action, q.kind .. ':' .. ids[i], newFields[i] and 'added' or 'duplicate') end
  end
  if own and (resent or not hasNew) then
    logged = false
    return 'added', 0, 0, idOf(own)
  elseif not hasNew then
    logOthers()
    return 'duplicate', 0, 0, idOf(earlier)
  end

  local line, size = params.gathers and fetch(q, q.linePrefix .. key), sizeOf({ bytes = #payload, count = 1 })
  if line and (line.count >= MAX_KEY_VALUES or line.bytes + #payload > MAX_KEY_BYTES) then return 'refused', 0, 0, 'key' end
  if q.waiting + q.inFlight + q.retrying >= (params.maxBacklog or NEVER) then return 'refused', 0, 0, 'count' end
  if not hasRoom() then return 'full' end
  if roomBeyond(q.bytes + size) < 0 then return 'refused', 0, 0, 'bytes' end

  register(q, 'addedAt')
  local fence, timing = nextFence(), params.inline and params or q
  local id = idOf(fence)
  storeValue(q, id, payload)
  if not (line and append(q, line, id, #payload, timing, params)) then
    enqueue(q, id, {
      parts = id, count = 1, bytes = #payload, key = key, label = label, firstAt = now,
      open = params.gathers, lastAt = params.gathers and now, watched = watchedUntil(params),
    }, timing)
  end
  local record = encodeRecord(DONE, now + params.keep, fence, 0, owner, now, '', '', '')
  for i = 1, #newFields do
    if newFields[i] then records.changes[newFields[i]] = record end
  end
  logOthers()
  return 'added', 0, 0, id
end
