-- What all operations of the tracker share. They work on the user's own keys: each touches its item's key, and for
-- `add` and `update` then the other key of the item that it depends on, unless that is the same.
--
-- Params   detail (record.ts), ttl, valueEnd, channel, client. With `alone`, the operation is one part of a request
--          across shards: it keeps to its own key, and neither logs nor publishes.
-- Payload  the record to publish, up to its ending. For `add` it has a winner's ending; for `update` a line break and
--          the value to store follow.
-- Detail   [stored value, its milliseconds left, 1 if in_progress was cleared, why publishing failed], or none.
-- @needs tracker/receipts engine/given-names engine/room
-- luacheck: read globals ENDINGS

local function look(key)
  local value = call('GET', key)
  return value and { value, call('PTTL', key) } or nil
end

-- act(key, other key, params, value or record) makes the change, and returns a letter for what happened.
-- answer(letter, key, other key, params) changes nothing, and returns the outcome and detail. A repeat runs only this.
local function define(name, act, answer)
  operations[name] = function(_, token, params, payload)
    local letter, key, other = receiptOf(token), touchedKeys()
    local isRepeat, cut = letter, name == 'track.update' and string.find(payload, '\n', 1, true)
    letter = letter or act(key, other, params, cut and string.sub(payload, cut + 1) or payload)
    if not letter then return 'full' end
    local outcome, detail = answer(letter, key, other, params)
    if not isRepeat then
      local size = #newReceipts
      newReceipts[size + 1], newReceipts[size + 2] = token, letter
    end
    if isRepeat or params.alone then
      logged = false
    else
      local message = payload
      if outcome ~= 'added' then
        local startEnd = cut and cut - 1 or name == 'track.add' and #payload - #ENDINGS.added
        message = (startEnd and string.sub(payload, 1, startEnd) or payload) .. (ENDINGS[outcome] or '}')
      end
      local sent = redis.pcall('PUBLISH', params.channel, message)
      if sent ~= 0 and type(sent) == 'table' then
        detail = detail or {}
        detail = { detail[1] or '', detail[2] or -2, detail[3] or 0, sent.err }
      end
    end
    return outcome, 0, 0, detail
  end
end
