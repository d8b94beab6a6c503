-- Takes, renews or releases a name's key in Redisson's layout, for the host that has lockd's lease on it.
--
-- KEYS: the name. ARGV: the host, the batch's number, a TTL or 0 to release, 1 if the key may be made,
-- the channel of Redisson's waiters.
-- Returns 0 if it is done, else the milliseconds that the key's owner has left: above 0 if the owner announces
-- its release, below 0 if not.

local key, field, number, ttl, may_make, channel = KEYS[1], 'lockd:' .. ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local fields = redis.pcall('HMGET', key, field, 'lockd:batch')
if fields.err and not string.find(fields.err, 'WRONGTYPE', 1, true) then
    return fields
end
local mine = fields[1]
if mine and (tonumber(fields[2]) or 0) > tonumber(number) then
    return -1 -- overtaken by a later batch, so nobody reads this
end

if ttl == '0' then
    if mine then
        redis.call('DEL', key)
        redis.pcall('PUBLISH', channel, '0')
        redis.pcall('SPUBLISH', channel, '0') -- what Redisson listens to on a Cluster from Redis 7 on
    end
    return 0
end

local left = mine and 0 or redis.call('PTTL', key)
if not mine and (left ~= -2 or may_make ~= '1') then
    left = left < 0 and 1000 or left + 1
    return fields.err and -left or left
end
-- Scripts are not rolled back, so learn that PEXPIRE is allowed before making a key that needs it.
redis.call('PEXPIRE', key, ttl)
-- Redisson's read-write locks walk into a hash that has no mode.
redis.call('HSET', key, field, '1', 'mode', 'write', 'lockd:batch', number)
redis.call('PEXPIRE', key, ttl)
return 0
