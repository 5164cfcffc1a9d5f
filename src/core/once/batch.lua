-- What everyday.lua keeps from one operation to the next, and shares with the functions.
-- @keys records
local INLINE_BYTES = 4096 -- a longer result is a large value
local storedRecords, lastClaim, lastClaimText

local function differs(fingerprint, stored)
  return fingerprint ~= stored and fingerprint ~= '' and stored ~= ''
end
