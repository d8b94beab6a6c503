-- Adds past holds to a bucket's history, and keeps that within its size and age.
--
-- KEYS: the history's hash.
-- ARGV: the most entries, the longest age, the time; then for each hold its escaped name, its id, when it ended,
--       1 if it was a job, 1 to replace the text of an entry that is there, the text, and more text to add once.
--       A hold with no text only adds to an entry that is there. Times are in milliseconds.
-- Returns 1 if there is more to take out.
--
--   totals       COUNT CURSOR EXPIRE_AT               of entries; of the scan; when to scan for old ones again
--   n:NAME       COUNT FIRST LAST OLDEST NEWEST JOB   a name's entries, as a list of ids, and when they ended
--   e:NAME ID    NEXT ENDED TEXT TAB MORE

--include hash.lua

local SAMPLE_FIELDS, DROPS_MAX, PASSES_PER_AGE = 256, 64, 30
local size, age, now = ARGV[1] + 0, ARGV[2] + 0, ARGV[3] + 0
local share = math.ceil(size / 20)
local last_runs = math.min(share, 10)

local total, cursor, expire_at = string.match(get('totals') or '0 0 0', '^(%d+) (%d+) (%d+)$')
total, expire_at = total + 0, expire_at + 0
local lists, drops = {}, 0

local function list_of(name)
    if not lists[name] then
        local count, first, last, oldest, newest, job =
            string.match(get('n:' .. name) or '0 - - 0 0 0', '^(%d+) (%S+) (%S+) (%d+) (%d+) (%d)$')
        lists[name] = {
            prefix = 'e:' .. name .. ' ', count = count + 0, first = first, last = last, oldest = oldest + 0,
            newest = newest + 0, job = job + 0,
        }
    end
    return lists[name]
end

local function add(name, id, ended, job, replace, text, more)
    local list = list_of(name)
    local head, old_text, old_more = string.match(get(list.prefix .. id) or '', '^(%S+ %d+ )([^\t]*)\t(.*)')
    if head then
        local repeated = find(' ' .. old_more, ' ' .. string.match(more, '^[^=]*=?'), 1, true)
        more = repeated and old_more or old_more .. ' ' .. more
        pending[list.prefix .. id] = head .. (replace == '1' and text or old_text) .. '\t' .. more
    elseif text ~= '' then
        if list.count > 0 then
            pending[list.prefix .. list.last] = id .. sub(get(list.prefix .. list.last) or '-', 2)
        else
            list.first, list.oldest = id, ended + 0
        end
        pending[list.prefix .. id] = '- ' .. ended .. ' ' .. text .. '\t' .. more
        list.count, list.last, list.newest, total = list.count + 1, id, math.max(list.newest, ended + 0), total + 1
    end
    -- Only the holder's own host knows that it was a job, and it may not be the first to write.
    list.job, list.changed = math.max(list.job, job + 0), true
end

local function drop_oldest(list)
    local field = list.prefix .. list.first
    list.first, pending[field] = string.match(get(field) or '-', '^%S+'), false
    list.oldest = string.match(get(list.prefix .. list.first) or '- 0', '^%S+ (%d+)') + 0
    list.count, list.changed, total, drops = list.count - 1, true, total - 1, drops + 1
end

-- The name with the lowest rank loses its oldest entry first. Names with more than their share rank lowest. A name's
-- last few entries count as newer by the time that they span, and a job's by the longest age on top of that.
local function rank(list)
    return list.count > share and -list.count or list.count > last_runs and list.oldest or
        2 * list.newest - list.oldest + list.job * age
end

-- Reads the lists of the next few names. Returns true if that reached the end of the hash.
local function sample()
    local fields, from, wrapped = 0, cursor, false
    repeat
        local page = call('HSCAN', KEY, cursor, 'COUNT', SAMPLE_FIELDS)
        for i = 1, #page[2], 2 do
            local name = string.match(page[2][i], '^%a:(%S+)')
            if name then
                list_of(name)
            end
        end
        local whole = page[1] == '0' and (wrapped or from == '0')
        cursor, fields, wrapped = page[1], fields + #page[2] / 2, wrapped or page[1] == '0'
    until fields >= SAMPLE_FIELDS or whole
    return wrapped
end

local function drop_expired()
    for _, list in pairs(lists) do
        while list.count > 0 and list.oldest < now - age and drops < DROPS_MAX do
            drop_oldest(list)
        end
    end
end

-- A little more than it must, so that the next few scripts need no sample.
local function drop_lowest()
    local candidates = {}
    for _, list in pairs(lists) do
        list.rank, candidates[#candidates + 1] = list.count > 0 and rank(list) or NEVER, list
    end
    while total > size - math.min(math.floor(size / 100), 16) and drops < DROPS_MAX do
        local lowest = candidates[1]
        for i = 2, #candidates do
            lowest = candidates[i].rank < lowest.rank and candidates[i] or lowest
        end
        if not lowest or lowest.count == 0 then
            return
        end
        drop_oldest(lowest)
        lowest.rank = lowest.count > 0 and rank(lowest) or NEVER
    end
end

for i = 4, #ARGV, 7 do
    add(unpack(ARGV, i, i + 6))
end
if total == 0 then
    return 0
end
if total > size or now >= expire_at then
    local from, wrapped = cursor, sample()
    drop_expired()
    if drops == DROPS_MAX then
        cursor = from
    elseif wrapped then
        expire_at = now + math.ceil(age / PASSES_PER_AGE)
    end
    if total > size then
        drop_lowest()
    end
end

for name, l in pairs(lists) do
    if l.changed then
        pending['n:' .. name] = l.count > 0 and
            format('%d %s %s %.0f %.0f %d', l.count, l.first, l.last, l.oldest, l.newest, l.job)
    end
end
pending.totals = total > 0 and format('%d %s %.0f', total, cursor, expire_at)
flush()
return flag(total > 0 and (total > size and drops > 0 or now >= expire_at))
