-- The stored values have no room for a token, so a repeated operation is known by its receipt: | token (16) | letter |.
-- A client has at most MAX_UNANSWERED operations under way, so its latest receipts are enough. They collect in one
-- record, which moves to the next of a ring once it has PAGE of them. That keeps what each call reads and writes short:
--
--   | the highest token so far | the last page that was filled | receipts |
--
-- Tokens are rising numbers, so only an operation that may be a repeat needs a search.
-- @needs record/plain
-- @keys records
-- luacheck: read globals MAX_UNANSWERED
local PAGE, RECEIPTS_LIFE = 32, 600000
local PAGES = math.ceil(MAX_UNANSWERED / PAGE)

local client = 'track-receipts:' .. paramsList[1].client
local storedReceipts = textIn(call('HGET', RECORDS, client)) or pack('<dB', 0, 0)
local highest, page, receiptsAt = unpacked('<dB', storedReceipts)
local addedTokens, otherReceipts, newHighest = {}, nil, highest -- the letter of an add is "+"
-- The tokens of a batch rise unless it had to be tried again, so `highest` can be too low for one that is resent.
local isAllNew

local function tokenNumber(token)
  return tonumber(string.sub(token, 2))
end

function beforeClose()
  if #addedTokens == 0 and not otherReceipts then return end
  for i = resent and 1 or math.max(#addedTokens, 1), #addedTokens do
    newHighest = math.max(newHighest, tokenNumber(addedTokens[i]))
  end
  addedTokens[#addedTokens + 1] = ''
  local receipts = string.sub(storedReceipts, receiptsAt) .. table.concat(addedTokens, '+')
  if otherReceipts then receipts = receipts .. table.concat(otherReceipts) end
  recordSets = { RECORDS, client, false }
  if #receipts >= 17 * PAGE then
    page = page % PAGES + 1
    recordSets[4], recordSets[5], receipts = client .. page, plainRecord(receipts, now + RECEIPTS_LIFE), ''
  end
  recordSets[3] = plainRecord(pack('<dB', newHighest, page) .. receipts, now + RECEIPTS_LIFE)
end
