-- @needs record/format
-- @keys records
local records = openHash(RECORDS)
