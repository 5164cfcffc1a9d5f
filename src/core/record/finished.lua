-- @needs record/format

-- Whether a record of this kind says that the work is done. Any other kind is a failure.
local function isFinished(kind)
  return kind == DONE or kind == DONE_LARGE
end
