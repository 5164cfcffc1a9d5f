-- Logs an event whose change was made elsewhere. Payload: the JSON array [outcome, fence, count].
operations['log'] = function(_, _, _, payload)
  return unpack(cjson.decode(payload))
end

-- Does nothing, for the sake of what every reply says.
operations['probe'] = function()
  logged = false
  return 'ok'
end
