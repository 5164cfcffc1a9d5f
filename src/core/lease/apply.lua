-- Ends an everyday file that has set `newLease`, to a lease or to false: gives it to each key that was decided.
if newLease ~= nil then
  if repeats > 0 then
    leaseChanges[keys[current]] = newLease
  elseif newLease then
    local size = #leaseSets
    for i = current, through do
      leaseSets[size + 1] = keys[i]
      leaseSets[size + 2] = newLease
      size = size + 2
    end
  else
    leaseDeletes = leaseDeletes or { nil }
    local offset = #leaseDeletes + 1 - current
    for i = current, through do leaseDeletes[offset + i] = keys[i] end
  end
  if newLease then hasWritten = true end -- see quick-room.lua
end
