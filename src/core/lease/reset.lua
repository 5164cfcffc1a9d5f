-- What the resets of all features have in common. Params: the fence and status that the person saw.
-- @needs record/receipts

-- A fence names a run, but a run moves on under one fence: a held one can still finish, and a crashed one can come back.
-- Without a status any will do except "done", so that finished work is undone only by someone who saw it finished.
local function isAsSeen(params, fence, status)
  return fence == params.fence and (status == params.status or not params.status and status ~= 'done')
end

-- Makes a reset safe to repeat. By the time it is sent again a newer run may have the key, so only a receipt can tell
-- that the first copy took effect. Outcomes: the operation's own, or repeated.
local function withReceipt(reset)
  return function(key, token, params, payload)
    if hasReceipt(key, token, 'reset') then
      logged = false
      return 'repeated'
    end
    local outcome, fence, attempt = reset(key, token, params, payload)
    if outcome ~= 'changed' and outcome ~= 'absent' then leaveReceipt(key, token, 'reset', fence) end
    return outcome, fence, attempt
  end
end
