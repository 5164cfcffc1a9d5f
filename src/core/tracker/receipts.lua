-- The stored values have no room for a token, so a repeated operation is known by its receipt: | token (16) | letter |.
-- A client has at most MAX_UNANSWERED operations under way, so its latest receipts are enough. They collect in one record,
-- which moves to the next of a ring once it has PAGE of them. That keeps what each call reads and writes short.
-- Tokens are rising numbers, and the record's fence is the highest, so only an operation that may be a repeat needs a search.
local PAGE, RECEIPTS_LIFE = 32, 600000
local PAGES = math.ceil(MAX_UNANSWERED / PAGE)
local find, sub = string.find, string.sub

local client = 'track-receipts:' .. paramsList[1].client
local receipts, highest, page, expiresAt = '', 0, 0, 0
do
  local record, _, valueAt = call('HGET', RECORDS, client)
  if record then
    _, _, highest, page, expiresAt, _, _, _, _, valueAt = unpacked(RECORD, record)
    receipts = sub(record, valueAt)
  end
end

local function receiptFields()
  local fields = { client }
  for i = 1, PAGES do fields[i + 1] = client .. i end
  return fields
end

local function saveReceipts(new, newHighest)
  local deadline, isFull = now - now % 60000 + RECEIPTS_LIFE, #receipts + #new >= 17 * PAGE
  if isFull then page = page % PAGES + 1 end
  local head = pack(RECORD, DONE, BARE_RECORD, newHighest, page, deadline, now, '                ', 0, '', 0, '')
  local record = head .. receipts .. new
  if isFull then call('HSET', RECORDS, client, head, client .. page, record) else call('HSET', RECORDS, client, record) end
  if deadline ~= expiresAt then call('ZADD', EXPIRY, deadline, cjson.encode(receiptFields())) end
end
