-- What the other parts of a script start from. Times are Redis's, in microseconds.

local format, match, find, sub = string.format, string.match, string.find, string.sub

local now
do
    local time = redis.call('TIME')
    now = time[1] * 1000000 + time[2]
end

local function flag(value)
    return value and 1 or 0
end
