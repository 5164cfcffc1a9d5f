-- Logs an event besides the operation's own. cjson would round a fence, so it goes as text.
local function log(action, key, outcome, fence, attempt)
  extraEvents = extraEvents or {}
  extraEvents[#extraEvents + 1] = { action, key, outcome, string.format('%.0f', fence or 0), attempt or 0 }
end
