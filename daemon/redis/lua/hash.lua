-- Reads and writes the fields of one hash, KEYS[1].
--
-- Numbers are written with %.0f, since %d has only 32 bits on some servers.

local KEY, call, format, find, sub = KEYS[1], redis.call, string.format, string.find, string.sub
local NEVER = 2 ^ 53

local function flag(value)
    return value and 1 or 0
end

-- Writes are gathered, and made together at the end. False deletes a field.
local pending = {}

local function get(field)
    local value = pending[field]
    if value == nil then
        return call('HGET', KEY, field)
    end
    return value
end

local function flush()
    local sets, set_count, deletes, delete_count = {}, 0, {}, 0
    for field, value in pairs(pending) do
        if value then
            sets[set_count + 1], sets[set_count + 2], set_count = field, value, set_count + 2
        else
            deletes[delete_count + 1], delete_count = field, delete_count + 1
        end
    end
    for first = 1, delete_count, 4000 do
        call('HDEL', KEY, unpack(deletes, first, math.min(first + 3999, delete_count)))
    end
    for first = 1, set_count, 4000 do
        call('HSET', KEY, unpack(sets, first, math.min(first + 3999, set_count)))
    end
    pending = {}
end
