-- A lease is an expiring right to work. A field of the lease hash holds one, or for a lock several end to end:
--
--   | token (16) | deadline | fence | attempt | flags | params of the claim | fingerprint | progress label |
--
-- Passing its deadline does not remove a lease, it only lets another claim replace it. So the owner is whoever's
-- token is stored, and a late finisher whose key nobody took is still the owner.
local LEASE = '<c16ddI4BI2c0Bc0I2c0'
local LEASE_HEAD = '<c16ddI4BI2' -- up to the length of the params, which follow it
local LEASE_TAIL = 33 -- where the attempt starts: the leases of one batch differ only before it
local BARE_LEASE = 42 -- the bytes besides the params, with no fingerprint or label
local WATCHED = 1 -- someone waits to be woken when it ends
local SURRENDERED = 2 -- the owner gave it up for a person to decide
