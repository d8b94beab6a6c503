-- Runs one batch of one host's operations. Needs marker.lua.
--
-- It does the common cases, and leaves the rest to sync_rest.lua. Most batches return from here, before Lua
-- has made the functions that the rest needs.
--
-- KEYS: the marker, then the names to drop, to take, to sync and to renew.
-- ARGV: the header, then a spec for each name to take or sync.
-- Returns the state of the marker, then the index and result of each operation but for those that went the
-- common way: renewed, dropped, or taken in full with the batch's token.

local REPEAT = 5 -- as in enum verdict

local host, number, drops, takes, syncs, lease_ms, first_wait, buckets, epoch, mark, longest, highest_token,
    tokens_wanted, channel = match(ARGV[1], '^(%S+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+)$')
local lease = lease_ms * 1000

local call = redis.call
local first_take = 2 + drops
local first_sync = first_take + takes
local first_renew = first_sync + syncs
local values = call('MGET', unpack(KEYS, 1, first_renew - 1))

local marker = values[1] and marker_parse(values[1])
if values[1] and not marker then
    return redis.error_reply('LOCKD the key ' .. KEYS[1] .. ' is not in storage format ' .. FORMAT_VERSION ..
        ': upgrade this lockd, or give it another namespace')
elseif marker and marker.buckets ~= buckets then
    return redis.error_reply('LOCKD the namespace was set up for ' .. marker.buckets .. ' buckets, not ' .. buckets ..
        ': it cannot be shared between a Cluster and a single server')
end
marker = marker_check(marker, {
    buckets = buckets, lease = lease, first_wait = first_wait + 0, epoch = epoch + 0, mark = mark + 0,
    longest = longest + 0,
})
local token = math.max(now, marker.mark + 1, highest_token + 1)
marker.mark = token + tokens_wanted - 1

-- At maxmemory Redis refuses a script's first write if it may need memory, and no later one.
local written, full = redis.pcall('SET', KEYS[1], marker_format(marker)), false
if written.err then
    full = find(written.err, 'OOM', 1, true) ~= nil
    if full then
        call('PERSIST', KEYS[1])
    end
    call('SET', KEYS[1], marker_format(marker)) -- raises any other error again, with its line
end

local grace = math.max(marker.grace_ends - now, 0)
local reply = {marker.epoch, token, marker.longest, now, grace, marker.cause, flag(full), 0}
local function report(index, result)
    reply[#reply + 1] = index - 2
    reply[#reply + 1] = result
end

local mine = 'H' .. lease_ms .. ' ' .. host .. ' '
local mine_size = #mine

local rest, dropped = {}, {}
for i = 2, first_take - 1 do
    local value = values[i]
    if value and sub(value, 1, mine_size) == mine and match(value, '^%d+', mine_size + 1) + 0 <= number + 0 then
        dropped[#dropped + 1] = KEYS[i]
    else
        rest[#rest + 1] = i
    end
end
if #dropped > 0 then
    call('DEL', unpack(dropped))
end

local taken = first_take < first_sync and format('%s%s %d %d 0 0 0 - ', mine, number, token, now)
for i = first_take, first_renew - 1 do
    local spec = ARGV[i - first_take + 2]
    if i < first_sync and not values[i] and grace == 0 and not full then
        local ttl, places = match(spec, '^(%d+) (%a %d+ %d+ %d)')
        local info = find(spec, '\n', 1, true)
        if info then
            places = places .. format('\ni %s %d %s %d ', host, now, match(places, '(%d+) %d$'), token) ..
                sub(spec, info + 1)
        end
        call('SET', KEYS[i], taken .. places, 'PX', ttl)
    else
        rest[#rest + 1] = i
    end
end

-- Only the start of each value is read: it is the same for all, so Lua makes no new string. After a loss the
-- entry may be an older one of this host, which only a full operation can tell.
if first_renew <= #KEYS then
    local same_epoch, try, keys = marker.epoch == epoch + 0, redis.pcall, KEYS
    local last, ends = format('%d', mine_size - 1), format('%d', (now + lease) / 1000)
    for i = first_renew, #keys do
        if same_epoch and try('GETRANGE', keys[i], '0', last) == mine then
            call('PEXPIREAT', keys[i], ends)
        else
            report(i, {REPEAT})
        end
    end
end

if #rest == 0 then
    return reply
end
