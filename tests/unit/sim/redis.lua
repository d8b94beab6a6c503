-- The little of Redis that lockd's scripts use, on a pretend clock, and the ways in which it loses data.

clock = 0
local data, expiry, saved, run_id, evicted, published, other, full, wrote, churning

local function live(key)
    if expiry[key] and expiry[key] < math.floor(clock / 1000) then
        data[key], expiry[key] = nil, nil
    end
    return data[key]
end

local function expire(key, ms)
    assert(tonumber(ms) > 0 and not string.find(ms, '%D'), 'invalid expire time')
    expiry[key] = math.floor(clock / 1000) + ms
end

local commands = {
    TIME = function() -- starts every script
        wrote, evicted = false, evicted + (churning and 1 or 0)
        return {math.floor(clock / 1e6), clock % 1e6}
    end,
    PERSIST = function() wrote = true end,
    INFO = function()
        return '\nrun_id:' .. run_id .. '\nmaster_replid:' .. run_id .. '\nmaster_replid2:0\nevicted_keys:' .. evicted
    end,
    MGET = function(...)
        local values = {...}
        for i, key in ipairs(values) do
            values[i] = live(key) or false
        end
        return values
    end,
    SET = function(key, value, _, ms)
        if full and not wrote then
            return {err = 'OOM'}
        end
        data[key], expiry[key] = value, nil
        if ms then
            expire(key, ms)
        end
        return {ok = 'OK'}
    end,
    DEL = function(...)
        for _, key in ipairs({...}) do
            data[key], expiry[key] = nil, nil
        end
    end,
    GETRANGE = function(key, first, last) return string.sub(live(key) or '', first + 1, last + 1) end,
    PEXPIREAT = function(key, ms) expiry[key] = live(key) and ms + 0 end,
    PTTL = function(key) return live(key) and expiry[key] - math.floor(clock / 1000) or -2 end,
    PUBLISH = function(channel, message)
        published[#published + 1] = channel .. ' ' .. message
        return 1
    end,
}

redis = {error_reply = error}
function redis.call(command, ...)
    return commands[command](...)
end
redis.pcall = redis.call

local function copy(from)
    local to = {}
    for key, value in pairs(from) do
        to[key] = value
    end
    return to
end

local function lock_keys()
    local keys = {}
    for key in pairs(copy(data)) do
        if live(key) and string.find(key, ':lock:', 1, true) then
            keys[#keys + 1] = key
        end
    end
    table.sort(keys)
    return keys
end

-- What the tests can do to it. Each returns a number.
acts = {}
function acts.reset()
    data, expiry, saved, run_id, evicted, published = {}, {}, {{}, {}}, 1, 0, {}
    acts.relieve()
end
function acts.flush() data, expiry = {}, {} end
function acts.restart() data, expiry, run_id = {}, {}, run_id + 1 end
function acts.save() saved = {copy(data), copy(expiry)} end
function acts.roll_back() data, expiry, run_id = copy(saved[1]), copy(saved[2]), run_id + 1 end
function acts.count() return #lock_keys() end
function acts.delete() commands.DEL(unpack(lock_keys())) end
function acts.evict()
    local keys = lock_keys()
    if #keys > 0 then
        commands.DEL(keys[clock % #keys + 1])
        evicted = evicted + 1
    end
end
function acts.fill() full = true end
function acts.churn() churning = true end -- evicts other people's keys all the time
function acts.relieve() full, churning = false, false end
function acts.size() return #(live('lockd:{0}:lock:a') or '') end

-- The primary goes on as a second server, and `swap` changes which of the two runs scripts.
function acts.depose()
    other = {data, expiry, run_id}
    acts.roll_back()
end
function acts.swap()
    other, data, expiry, run_id = {data, expiry, run_id}, unpack(other)
end

local order = ''
for _, name in ipairs({'base', 'record', 'marker', 'queue', 'break'}) do
    order = order .. assert(io.open('daemon/redis/lua/' .. name .. '.lua')):read('*a')
end
order = assert(loadstring(order, 'break'))
function acts.break_a()
    KEYS, ARGV = {'lockd:{0}:marker', 'lockd:{0}:lock:a'}, {'lockd:host:', 'a', '0', '0'}
    return order()[1]
end

function next_message()
    return table.remove(published, 1)
end
