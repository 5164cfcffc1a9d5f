-- What only the sweep needs to remember: its cursors, its pace, and the limits that a user gave the audit log.

local function loadSweepState()
  local stored = read(leases, 'sweep')
  return stored and cmsgpack.unpack(stored) or { cursors = {} }
end

local function saveSweepState(state)
  leases.changes.sweep = cmsgpack.pack(state)
end
