-- A lease is an expiring right to work. A field of the lease hash holds one, or for a lock several end to end:
--
--   | token (16) | deadline | fence | attempt | flags | params of the claim | fingerprint | progress label |
--
-- Passing its deadline does not remove a lease, it only lets another claim replace it. So the owner is whoever's
-- token is stored, and a late finisher whose key nobody took is still the owner.
-- @needs engine/fence
local LEASE = '<c16ddI4BI2c0Bc0I2c0'
local LEASE_HEAD, BARE_LEASE = '<c16ddI4BI2', 42 -- up to the length of the params; the size of all but the three texts
-- A lease has at most one flag.
local WATCHED = 1 -- someone waits to be woken when it ends
local SURRENDERED = 2 -- the owner gave it up for a person to decide
local HAS_JOB = 4 -- it is for a stored job, and not for a value fresh from a list

local function packLease(token, deadline, fence, attempt, flags, params, fingerprint, progress)
  return pack(LEASE, token, deadline, fence, attempt, flags,
    #params, params, #fingerprint, fingerprint, #progress, progress)
end
