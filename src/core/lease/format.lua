-- A lease is an expiring right to work. A field of the lease hash holds one, or for a lock several end to end:
--
--   | token (16) | deadline | fence | attempt | flags | params of the claim | fingerprint | progress label |
--
-- Passing its deadline does not remove a lease, it only lets another claim replace it. So the owner is whoever's
-- token is stored, and a late finisher whose key nobody took is still the owner.
-- @needs engine/fence
local LEASE = '<c16ddI4BI2c0Bc0I2c0'
-- A lease has at most one flag.
local WATCHED = 1 -- someone waits to be woken when it ends
local SURRENDERED = 2 -- the owner gave it up for a person to decide
local HAS_JOB = 4 -- it is for a stored job, and not for a value fresh from a list

-- Returns a new packed lease and its fence. params.lease is its length.
local function grant(token, params, attempt, fingerprint, flags)
  local fence, text = nextFence(), params.text
  return pack(LEASE, token, now + params.lease, fence, attempt, flags or 0, #text, text, #fingerprint, fingerprint, 0, ''), fence
end

local function owns(token, leaseToken, flags)
  return leaseToken == token and flags ~= SURRENDERED
end

local decodedParams = {}
local function paramsOf(text)
  local params = decodedParams[text]
  if not params then
    params = cjson.decode(text)
    params.text, decodedParams[text] = text, params
  end
  return params
end
