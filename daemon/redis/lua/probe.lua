-- Looks at a server for the doctor and before an upgrade, and leaves it as it was.
--
-- KEYS: a key of the bucket that never exists, and its hash.
-- ARGV: a channel of the namespace that nobody hears; 1 if format 1 must be read too.
-- Returns Redis's time in microseconds or 0, the commands that were refused, parts of INFO, and the marker.

local refused = {}
local function try(command, ...)
    local reply = redis.pcall(command, ...)
    if type(reply) ~= 'table' or not reply.err then
        return reply
    elseif not string.find(reply.err, 'OOM', 1, true) and refused[#refused] ~= '+' .. string.lower(command) then
        refused[#refused + 1] = '+' .. string.lower(command)
    end
end

try('GET', KEYS[1])
try('SET', KEYS[1], '', 'XX')
try('HGET', KEYS[1], '')
try('HMGET', KEYS[1], '')
try('HSCAN', KEYS[1], '0')
-- No form of HSET writes nothing, so it is tried only if it can be undone.
if try('HDEL', KEYS[1], '') then
    try('HSET', KEYS[1], '', '')
    try('HDEL', KEYS[1], '')
elseif not rawget(redis, 'acl_check_cmd') or not redis.acl_check_cmd('HSET', KEYS[1], '', '') then
    refused[#refused + 1] = '+hset'
end
if ARGV[2] == '1' then
    try('TIME')
    try('SCAN', '0', 'COUNT', '1')
    try('DEL', KEYS[1])
end
local info = ''
for _, section in ipairs({'server', 'clients', 'memory', 'stats', 'replication'}) do
    info = info .. (try('INFO', section) or '')
end
try('PUBLISH', ARGV[1], '')
local time, marker = redis.pcall('TIME'), redis.pcall('HGET', KEYS[2], 'marker')
return {time.err and 0 or time[1] * 1000000 + time[2], table.concat(refused, ' '), info,
    type(marker) == 'string' and marker or ''}
