-- An inline caller asks what has become of its value. Every caller of a batch waits until one of them has it, so any
-- may die meanwhile. The latest is preferred: the others ask for the batch only GRACE after it is ready.
-- @needs delivery/retry
local GRACE = 500

-- Nobody is left to ask for the head of the line, as after a failure. Its values go on in front of the next batch.
local function absorb(q, line, head, next)
  if head.attempts > 0 then q.waiting = q.waiting - next.count end
  store(q, 'j' .. head.next, false)
  if line.tail == head.next then line.tail = line.head end
  head.parts, head.count, head.bytes = head.parts .. ' ' .. next.parts, head.count + next.count, head.bytes + next.bytes
  head.next, head.readyAt, head.watched, head.isSuspect = next.next, now, now, nil
  store(q, 'j' .. line.head, head)
  store(q, q.linePrefix .. head.key, line)
  wakeLine(q, head)
end

-- Params: lease and the retry policy; quiet, maxWait, maxItems. Payload: the id of the caller's value.
-- Outcomes: claimed, merged, waiting. Detail: as for a take.
operations['delivery.wait'] = function(field, token, params, part)
  local q = openQueue(params)
  logged = false
  local repeated = repeatTake(q, token, params)
  if repeated then return 'claimed', 0, 0, { repeated, 0 } end
  recover(q)

  local line = fetch(q, field)
  local head = line and fetch(q, 'j' .. line.head)
  local _, partEnd = string.find(head and head.parts or '', part, 1, true)
  local isRunning = head and read(leases, q.leasePrefix .. line.head)
  -- Ids rise with time, so an older one than the head's has left the line.
  local isBehind = not partEnd and head and head.next and tonumber(part) > tonumber(line.head)
  if not isBehind and (not partEnd or isRunning) then return 'merged', 0, 0, { {}, -1 } end
  if isRunning then return 'waiting', 0, 0, { {}, -1 } end

  local at, next = readyAt(head, params), isBehind and fetch(q, 'j' .. head.next)
  if next then
    at = math.max(at + (head.attempts == 0 and 4 * GRACE or 0), readyAt(next, params))
  elseif partEnd < #head.parts then
    at = at + GRACE
  end
  if at > now then return 'waiting', 0, 0, { {}, at - now } end
  if next and head.count + next.count <= MAX_JOB_VALUES and head.bytes + next.bytes <= MAX_JOB_BYTES then
    absorb(q, line, head, next)
    return 'waiting', 0, 0, { {}, 0 }
  end

  allowWrites()
  call('ZREM', dueKey(q), line.head)
  local out = { places = {} }
  local _, fence = start(q, out, line.head, head, token, params)
  openTake(q, token, params, { line.head }, {})
  logged = true
  return 'claimed', fence, head.attempts + 1, { withValues(q, out), -1 }
end
