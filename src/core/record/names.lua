-- Short numbers for long names that many records would repeat: a queue's, and the start of a link to an n8n execution.
-- The hash has plain records both ways, "=NAME" and "NUMBER", which outlive every record that uses them.
-- @needs record/plain
-- @keys names
local names, numbers = openHash(NAMES), {}

-- The name's number, as text. It stands at least until `expiresAt`.
local function numberFor(name, expiresAt)
  local known = numbers[name] or { textIn(read(names, '=' .. name)) }
  if not known[1] then lastNameNumber, known = lastNameNumber + 1, { string.format('%d', lastNameNumber + 1), 0 } end
  if known[2] < expiresAt then
    known[2] = expiresAt + (expiresAt - now) / 16 -- so that it is not written again by every batch
    names.changes['=' .. name], names.changes[known[1]] = plainRecord(known[1], known[2]), plainRecord(name, known[2])
  end
  numbers[name] = known
  return known[1]
end

local function nameOf(number)
  return (textIn(read(names, number)))
end

-- The field of the records hash that remembers an id which a gather or a route has seen.
local function idField(queueId, id, expiresAt)
  return numberFor(queueId, expiresAt) .. ':' .. id
end

-- A link as a record stores it. The byte 255 never occurs in UTF-8.
local function shortenLink(link, expiresAt)
  local _, startEnd = string.find(link, '/executions/', 1, true)
  if not startEnd then return link end
  return numberFor(string.sub(link, 1, startEnd), expiresAt) .. '\255' .. string.sub(link, startEnd + 1)
end

local function expandLink(stored)
  local number, rest = string.match(stored, '^(%d+)\255(.*)')
  return number and (nameOf(number) or '') .. rest or stored
end
