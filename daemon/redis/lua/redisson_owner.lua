-- Tells whether something other than lockd holds a name's key in Redisson's layout. It changes nothing.
--
-- KEYS: the name. Returns nothing, or the key's PTTL and its owner: empty for a key held the plain way.

local left = redis.call('PTTL', KEYS[1])
if left == -2 then
    return {}
end
local fields = redis.pcall('HKEYS', KEYS[1])
for _, field in ipairs(fields) do
    if string.sub(field, 1, 6) == 'lockd:' then
        return {}
    elseif field ~= 'mode' then
        return {left, string.sub(field, 1, 256)}
    end
end
-- An ACL without HKEYS hides the owner, who may be a lockd.
if fields.err and redis.pcall('HMGET', KEYS[1], 'lockd:batch')[1] then
    return {}
end
return {left, ''}
