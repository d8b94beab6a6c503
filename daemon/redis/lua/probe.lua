-- Looks at a server for the doctor, and changes nothing.
--
-- KEYS: a key of the namespace that never exists. ARGV: a channel of the namespace that nobody hears.
-- Returns Redis's time in microseconds or 0, the commands that were refused, and parts of INFO.

local refused = {}
local function try(command, ...)
    local reply = redis.pcall(command, ...)
    if type(reply) ~= 'table' or not reply.err then
        return reply
    elseif not string.find(reply.err, 'OOM', 1, true) and refused[#refused] ~= '+' .. string.lower(command) then
        refused[#refused + 1] = '+' .. string.lower(command)
    end
end

local time = try('TIME')
try('MGET', KEYS[1])
try('PTTL', KEYS[1])
try('PERSIST', KEYS[1])
try('GETRANGE', KEYS[1], '0', '0')
try('PEXPIREAT', KEYS[1], '1')
try('SET', KEYS[1], '', 'XX')
try('DEL', KEYS[1])
try('SCAN', '0', 'COUNT', '1')
try('PUBLISH', ARGV[1], '')
local info = ''
for _, section in ipairs({'server', 'clients', 'memory', 'stats', 'replication'}) do
    info = info .. (try('INFO', section) or '')
end
return {time and time[1] * 1000000 + time[2] or 0, table.concat(refused, ' '), info}
