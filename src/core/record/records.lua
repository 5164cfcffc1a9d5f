-- @needs engine/hashes record/format
-- @keys records
local records = openHash(RECORDS)
