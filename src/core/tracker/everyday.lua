-- Adding an item that is neither in progress nor completed. tracker.lua explains the params and the payload.
-- @needs engine/quick-room engine/given-names tracker/receipts tracker/batch
if current == 1 then isAllNew = not resent and tokenNumber(token) > highest end
if (params.operation or params.action) == 'track.add' and (isAllNew or rare and not rare.receiptOf(token))
  and (mayStart or rare and rare.hasRoom()) then
  local keyAt = givenNames[current + 1]
  local key, completed = KEYS[keyAt], KEYS[keyAt + 1]
  if params.alone or params.detail.keySuffix == 'completed' then completed, mayExist = key, true end
  local exists = mayExist and call('EXISTS', key, completed) > 0
  if not exists and call('SET', key, valueOfAdd(payload, params), 'NX', 'EX', params.ttl) then
    outcome, hasWritten, logged = 'added', true, not params.alone
    addedTokens[#addedTokens + 1] = token
    if logged then detail = publish(params, payload) end
  end
end
