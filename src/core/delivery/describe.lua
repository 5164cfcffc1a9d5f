-- Jobs in a reply. Lua reads every byte of each string that it gets or makes, so values are never joined or cut.
-- @needs delivery/state

-- Each value costs as much time as this many bytes do, so a limit in bytes also bounds many small values.
local VALUE_OVERHEAD = 256
local LARGE_JOB = 8192

-- Appends a job to `out`, as job.ts draws it, and returns the cost of its values in bytes. The client reads those of a
-- large job itself, except from a list, where that wait would let later values overtake.
local function describe(q, out, id, fence, attempt, job)
  local at, cost, places = #out, job.bytes + VALUE_OVERHEAD * job.count, out.places
  out[at + 1], out[at + 2], out[at + 3], out[at + 4], out[at + 5] = id, fence, attempt, job.key or false, job.label or false
  out[at + 6], out[at + 7], out[at + 8] = job.firstAt or 0, job.isSuspect or false, job.error or false
  out[at + 9], out[at + 10] = job.failedAt or 0, job.count
  if job.value then
    out[at + 11] = job.value
  elseif not q.list and (cost > LARGE_JOB or #places > 4000) then
    out[at + 10], out[at + 11] = 0, job.parts
  else
    for i, part in ipairs(words(job.parts)) do out[at + 10 + i], places[#places + 1] = part, at + 10 + i end
  end
  return cost
end

-- Puts values in place of the ids that `describe` left in `out`, which began as { places = {} }.
local function withValues(q, out)
  local places, parts = out.places, {}
  if #places == 0 then return out end
  for i = 1, #places do parts[i] = out[places[i]] end
  local values = readMany(q.jobs, parts)
  for i = 1, #places do out[places[i]] = values[i] end
  return out
end
