-- A restore owns each partition that it writes to: see lock.lua. A merge into a namespace in use (params.joins) need not.
-- @needs engine/room

local restorer = read(leases, 'restore')

-- Outcomes, never logged: done, lost (another restore has taken over), or the operation's own.
local function defineOwned(name, operation)
  operations['restore.' .. name] = function(key, token, params, payload)
    logged = false
    if not params.joins and token ~= restorer then return 'lost' end
    local outcome, detail = operation(key, params, payload)
    return outcome or 'done', 0, 0, detail
  end
end
