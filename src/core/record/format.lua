-- A record is what is remembered after a lease has ended. It carries its own deadline, since Redis may evict keys that
-- have a TTL. There are millions, and with no fingerprint, link or value one fits Redis's allocation of 32 bytes:
--
--   | kind | expires at (6) | fence (8) | attempt (2) | owner (4) | ended at (6) | fingerprint | link | value |
--
-- Times are in two parts, since a 32-bit Redis packs no integer over 4 bytes. format.ts reads records too.
local RECORD = '<BI4I2dI2I4I4I2Bc0I2c0'
local RECORD_HEAD = '<BI4I2dI2'
local DONE = 1
local DONE_LARGE = 2 -- its value is "size name": see large-values.lua
local FAILED = 3
local DOUBTFUL = 4 -- failed, but this run or an earlier one may have had its effect

-- Enough of a token to tell whether an operation is the repeat of the one that made the record.
local function ownerOf(token)
  local a, b, c, d = unpacked('<I4I4I4I4', token)
  return (((a * 1000003 + b) % 4294967291 * 1000003 + c) % 4294967291 * 1000003 + d) % 4294967291
end

local function encodeRecord(kind, expiresAt, fence, attempt, owner, endedAt, fingerprint, link, value)
  return pack(RECORD, kind, expiresAt % 2 ^ 32, expiresAt / 2 ^ 32, fence, attempt < 65535 and attempt or 65535, owner,
    endedAt % 2 ^ 32, endedAt / 2 ^ 32, #fingerprint, fingerprint, #link, link) .. value
end

-- Returns the kind, fence and attempt; or nothing if there is no record or it has expired.
local function peekRecord(record)
  if not record then return end
  local kind, expiresLow, expiresHigh, fence, attempt = unpacked(RECORD_HEAD, record)
  if expiresLow + expiresHigh * 2 ^ 32 > now then return kind, fence, attempt end
end

-- Returns what encodeRecord takes, but where the value starts in place of the value; or nothing if there is no record
-- or it has expired.
local function decodeRecord(record)
  if not record then return end
  local kind, expiresLow, expiresHigh, fence, attempt, owner, endedLow, endedHigh, fingerprint, link, valueAt =
    unpacked(RECORD, record)
  local expiresAt = expiresLow + expiresHigh * 2 ^ 32
  if expiresAt > now then
    return kind, expiresAt, fence, attempt, owner, endedLow + endedHigh * 2 ^ 32, fingerprint, link, valueAt
  end
end
