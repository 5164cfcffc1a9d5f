-- The stored values have no room for a token, so a repeated operation is known by its receipt: | token (16) | letter |.
-- A client has at most MAX_UNANSWERED operations under way, so its latest receipts are enough. They collect in one
-- record, which moves to the next of a ring once it has PAGE of them. That keeps what each call reads and writes short:
--
--   | the highest token so far | the last page that was filled | receipts |
--
-- Tokens are rising numbers, so only an operation that may be a repeat needs a search.
-- @needs record/records record/plain
-- luacheck: read globals MAX_UNANSWERED
local PAGE, RECEIPTS_LIFE = 32, 600000
local PAGES = math.ceil(MAX_UNANSWERED / PAGE)

local client = 'track-receipts:' .. paramsList[1].client
local storedReceipts = textIn(call('HGET', RECORDS, client)) or pack('<dB', 0, 0)
local highest, page, receiptsAt = unpacked('<dB', storedReceipts)
local newReceipts, newHighest, allReceipts = {}, highest, nil

local function receiptOf(token)
  local number = tonumber(string.sub(token, 2))
  if number > highest then
    if number > newHighest then newHighest = number end
    return
  end
  if not allReceipts then
    local pages = { storedReceipts }
    for i = 1, PAGES do pages[i + 1] = call('HGET', RECORDS, client .. i) or '' end
    allReceipts = table.concat(pages)
  end
  local at = string.find(allReceipts, token, 1, true)
  return at and string.sub(allReceipts, at + 16, at + 16)
end

atEnd[#atEnd + 1] = function()
  if #newReceipts == 0 then return end
  local receipts = string.sub(storedReceipts, receiptsAt) .. table.concat(newReceipts)
  if #receipts >= 17 * PAGE then
    page = page % PAGES + 1
    records.changes[client .. page], receipts = plainRecord(receipts, now + RECEIPTS_LIFE), ''
  end
  records.changes[client] = plainRecord(pack('<dB', newHighest, page) .. receipts, now + RECEIPTS_LIFE)
end
