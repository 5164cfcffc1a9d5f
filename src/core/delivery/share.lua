-- A queue may hold half as much as is still free. So however many queues are stuck, they leave room for the others.
-- @needs engine/budget

-- By how many bytes a queue of this size is below that.
local function roomBeyond(size)
  local isUnswept = now > sweepAt + 2000 -- otherwise a sweep has measured lately
  if isUnswept or size > freeBytes / 2 then measureMemory(true) end
  return freeBytes / 2 - size
end
