-- For work that may never be able to report its end: if this lease runs out, it is held rather than run again.
local function holdOnCrash(lease)
  local claim = cjson.decode(lease.params)
  claim.hold = true
  lease.params = cjson.encode(claim)
end
