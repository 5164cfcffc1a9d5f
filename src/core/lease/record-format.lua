-- What is remembered after a lease has ended. A record carries its own deadline, since Redis evicts keys with a TTL:
--
--   | kind | header size | fence | attempt | expires at | ended at | token (16) | fingerprint | link | value |
--
-- The expiry index has one member for each batch and deadline: a JSON array of the fields that the sweep should look at then.
local RECORD = '<BI2dI4ddc16Bc0I2c0'
local RECORD_HEAD = '<BI2dI4d' -- up to when it expires
local BARE_RECORD = 50 -- the header size with no fingerprint or link
local DONE, DONE_LARGE, FAILED = 1, 2, 3 -- the value of DONE_LARGE is "size name": a field of the parcels hash
local INLINE_BYTES = 4096 -- of a once result; keeping larger ones apart makes looking at a record cheap
