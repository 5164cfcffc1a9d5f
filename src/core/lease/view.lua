-- A lease as an operator sees it. view.ts reads this.
-- @needs lease/lease
local function viewOf(lease)
  return { stateOf(lease), lease.fence, lease.attempt, lease.deadline, lease.params, lease.progress }
end
