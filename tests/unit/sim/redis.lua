-- The little of Redis that lockd's scripts use, on pretend servers, and the ways in which they lose data.

clock = 0
local STATE = 'lockd:{0}:state'
local servers, server, saved, identities, published, full, wrote

-- As on a 32-bit server.
local format = string.format
local function checked_format(pattern, ...)
    local index = 0
    for conversion in string.gmatch(pattern, '%%[%d.]*(%a)') do
        index = index + 1
        assert(conversion ~= 'd' or math.abs(select(index, ...)) < 2 ^ 31, 'too large for %d')
    end
    return format(pattern, ...)
end

local function value_of(key)
    if server.expiry[key] and server.expiry[key] <= clock / 1000 then
        server.data[key], server.expiry[key] = nil, nil
    end
    return server.data[key]
end

local NO_FIELDS = {}
local commands = {
    INFO = function() return server.info end,
    GET = function(key) return server.data[key] or false end,
    SET = function(key, value) server.data[key] = value end,
    DEL = function(key) server.data[key], server.expiry[key] = nil, nil end,
    HGET = function(key, field) return (server.data[key] or NO_FIELDS)[field] or false end,
    HMGET = function(key, ...)
        local hash, values = value_of(key) or NO_FIELDS, {...}
        for i = 1, #values do
            values[i] = hash[values[i]] or false
        end
        return values
    end,
    HSET = function(key, ...)
        if full and not wrote then
            return {err = 'OOM'}
        end
        local hash, words = server.data[key] or {}, {...}
        for i = 1, #words, 2 do
            assert(type(words[i + 1]) == 'string')
            hash[words[i]] = words[i + 1]
        end
        server.data[key] = hash
        return 1
    end,
    HDEL = function(key, ...)
        local hash = server.data[key] or NO_FIELDS
        for _, field in ipairs({...}) do
            hash[field] = nil
        end
        wrote = true
        return 1
    end,
    HSCAN = function(key, cursor) -- in two pages
        local page = {}
        for field, value in pairs(server.data[key] or NO_FIELDS) do
            if string.byte(field, -1) % 2 == cursor + 0 then
                page[#page + 1], page[#page + 2] = field, value
            end
        end
        return {cursor == '0' and '1' or '0', page}
    end,
    PEXPIRE = function(key, ms) server.expiry[key] = value_of(key) and clock / 1000 + ms end,
    PTTL = function(key) return value_of(key) and math.floor(server.expiry[key] - clock / 1000) or -2 end,
    PUBLISH = function(channel, message)
        published[#published + 1] = channel .. ' ' .. message
        return 1
    end,
    TIME = function() return {tostring(1800000000 + math.floor(clock / 1e6)), tostring(clock % 1e6)} end,
    SCAN = function(cursor)
        local key = 'lockd:{0}:lock:' .. (cursor == '0' and 1 or 2)
        return {cursor == '0' and '1' or '0', {server.data[key] and key}}
    end,
    SPUBLISH = function() end,
}

calls = 0
redis = {error_reply = error}
function redis.call(command, ...)
    calls = calls + 1
    return commands[command](...)
end
redis.pcall = redis.call

local function copy(from)
    local to = {}
    for key, value in pairs(from) do
        to[key] = type(value) == 'table' and copy(value) or value
    end
    return to
end

-- Some servers show only one of the two ids.
local function server_new(from)
    identities = identities + 1
    local ids = {'\nrun_id:' .. identities, '\nmaster_replid:' .. identities}
    return {data = from and copy(from.data) or {}, expiry = from and copy(from.expiry) or {},
        info = servers.shown_id and ids[servers.shown_id] or table.concat(ids)}
end

local function fields_starting(pattern)
    local fields = {}
    for field in pairs(server.data[STATE] or NO_FIELDS) do
        fields[#fields + 1] = string.find(field, pattern) and field or nil
    end
    return fields
end

-- What the tests can do to the selected server. Each returns a number.
acts = {}
function acts.reset(seed)
    servers, identities, published, full = {shown_id = ({1, 2})[seed % 4]}, 0, {}, false
    servers[0] = server_new()
    server, saved = servers[0], server_new()
end
function acts.select(index) server, wrote = servers[index], false end
function acts.flush() server.data, server.expiry = {}, {} end
function acts.evict() server.data[STATE] = nil end
function acts.save() saved = copy(server) end
function acts.reload() server.data, server.expiry = copy(saved.data), copy(saved.expiry) end
function acts.restart() acts.flush() server.info = server_new().info end
function acts.roll_back() acts.reload() server.info = server_new().info end
function acts.promote(index) servers[index] = server_new(saved) end
function acts.old_marker() server.data['lockd:{0}:marker'] = '1 1 5 0 0 100 30000000 30000000 0 0 a b' end
function acts.old_take(n) server.data['lockd:{0}:lock:' .. n] = 'H30000 old 1 2 3 0 0 0 - x 0 1 1' end
function acts.old_drop(n) server.data['lockd:{0}:lock:' .. n] = nil end
function acts.fill() full = true end
function acts.relieve() full = false end
function acts.calls() return calls end
function acts.count() return #fields_starting('^[nedm]:') end
function acts.delete() commands.HDEL(STATE, unpack(fields_starting('^[ned]:'))) end
function acts.size()
    local size = 0
    for _, field in ipairs(fields_starting('^[ned]:')) do
        size = size + #server.data[STATE][field]
    end
    return size
end
function acts.narrow(on) string.format = on == 1 and checked_format or format end

-- A Redisson client, on the name b.
function acts.redisson_take(ms)
    if value_of('b') then
        return 0
    end
    server.data.b, server.expiry.b = {['uuid:1'] = '1'}, clock / 1000 + ms
    return 1
end

-- Fails unless each record's head agrees with its entries.
function acts.audit()
    local hash, entries = server.data[STATE] or NO_FIELDS, {}
    for _, field in ipairs(fields_starting('^n:')) do
        local count, unsure, wanted, holders, queue =
            string.match(hash[field], '^%d %d+ (%d+) (%d+) (%d+) %d+ %d+ %d+ %d+ %d (%x*)|(%x*)$')
        assert(count or string.find(hash[field], '^='), 'a head cannot be read')
        local arrival = 0
        for id in string.gmatch(holders or '', string.rep('.', 16)) do
            local entry = 'e:' .. id .. string.sub(field, 2)
            local places, strict = string.match(hash[entry], '^%d+ %d+ %d+ %d %d+ (%d+) (%d)')
            assert(places + 0 > 0 and not entries[entry], 'a holder has no place, or is listed twice')
            count, unsure, entries[entry] = count - places, unsure - (1 - strict) * places, true
        end
        for id in string.gmatch(queue or '', string.rep('.', 16)) do
            local entry = 'e:' .. id .. string.sub(field, 2)
            local places, since = string.match(hash[entry], '|%d %d+ (%d+) %d %d+ (%d+)')
            assert(since + 0 >= arrival, 'a queue is out of order')
            wanted, arrival, entries[entry] = wanted - math.max(places, 1), since + 0, true
        end
        assert(not count or count + 0 == 0 and unsure + 0 == 0 and wanted + 0 == 0, 'a head has wrong totals')
    end
    for _, field in ipairs(fields_starting('^[ed]:')) do
        assert(entries['e' .. string.sub(field, 2)], 'an entry is in no list')
    end
end

function next_message()
    return table.remove(published, 1)
end
