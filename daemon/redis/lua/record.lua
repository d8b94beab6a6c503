-- Reads and writes a name's record: a head, and an entry and a description for each session. Needs hint.lua.
--
--   n:NAME            MODE LIMIT COUNT LAZY WANTED EPOCH DUE RIVAL UNTOLD ASKED HOLDERS|QUEUE
--   e:SESSION:NAME    EPOCH STAMP HOLD_FIELDS KEEPS[|WANT]
--   d:SESSION:NAME    rows of key=value fields parted by tabs, which only operators read
--
-- or, for as long as only one session has had to do with the name,
--
--   n:NAME            =SESSION ENTRY[LF DESCRIPTION]    with no space after SESSION; a want in this ENTRY is ignored
--
-- HOLDERS and QUEUE are sessions' ids one after the other, the queue in order of arrival. COUNT places are held,
-- LAZY of them by leases that may be idle, and WANTED are waited for. At DUE some hold may end by itself. The
-- newest UNTOLD holders still need a recall; the others were told of a waiter that came at RIVAL or before. ASKED is
-- 1 if the lazy holders have been asked whether they are in use.
--
-- KEEPS is PLACES:TIME, for each end, counted from STAMP. An entry is live if it is of this epoch and its session
-- is. Otherwise only its keeps count: it becomes an orphan, whose EPOCH is 0.
--
-- WANT is MODE LIMIT COUNT NO_WAIT WAITER_ID ARRIVAL NEXT_KIND RECHECK_AT GAPS.
-- A want with a COUNT of 0 stands for a waiter that its host has yet to tell of. NEXT_KIND is when that one came,
-- and GAPS are the times between the next few of a semaphore's. At RECHECK_AT its host will ask again.

local function ids_count(ids)
    return #ids / SESSION_LENGTH
end

local function ids_at(ids, index)
    local id = sub(ids, (index - 1) * SESSION_LENGTH + 1, index * SESSION_LENGTH)
    return id ~= '' and id
end

local function ids_without(ids, id)
    local from, to = find(ids, id, 1, true)
    return from == 1 and sub(ids, to + 1) or from and sub(ids, 1, from - 1) .. sub(ids, to + 1) or ids
end

-- Returns the hold at the start of `text`, and what follows it.
local function hold_parse(text, from)
    local hold, after = hold_read(text, from)
    if hold then
        hold.keeps, after = match(text, '^([%d:,]*)()', after)
    end
    return hold, after
end

local function entry_parse(id, text, from)
    local entry_epoch, stamp, after = match(text, '^(%d+) (%d+) ()', from)
    local entry
    if after then
        entry, after = hold_parse(text, after)
    end
    if not entry then
        return {
            id = id, epoch = 0, stamp = 0, lease_id = 0, mode = 0, limit = 0, count = 0, strict = 0, ttl = 0,
            keeps = '',
        }
    end
    entry.id, entry.epoch, entry.stamp = id, entry_epoch + 0, stamp + 0
    return entry, after
end

local function entry_of(record, id)
    local entry = record.entries[id]
    if entry then
        return entry
    end
    local text, after = record.lone == nil and get('e:' .. id .. ':' .. record.name) or '', nil
    entry, after = entry_parse(id, text, 1)
    if after and after <= #text then
        local mode, limit, count, no_wait, waiter_id, arrival, next_kind, recheck_at, gaps =
            match(text, '^|(%d) (%d+) (%d+) (%d) (%d+) (%d+) (%d+) (%d+) (.*)', after)
        entry.want = mode and {
            mode = mode + 0, limit = limit + 0, count = count + 0, no_wait = no_wait + 0, waiter_id = waiter_id + 0,
            arrival = arrival + 0, next_kind = next_kind + 0, recheck_at = recheck_at + 0, gaps = gaps,
        }
    end
    record.entries[id], work = entry, work + 1
    return entry
end

local function entry_is_live(entry)
    return entry.epoch == epoch and live_session(entry.id)
end

-- How many places the entry's keeps still take, and when the first and the last of them end.
local function keeps_left(entry)
    local count, first, last = 0, NEVER, 0
    for places, time in string.gmatch(entry.keeps, '(%d+):(%d+),') do
        local ends = entry.stamp + time
        if ends > clock then
            count, first, last = count + places, math.min(first, ends), math.max(last, ends)
        end
    end
    return math.min(count, math.max(entry.limit, 1)), first, last
end

-- How long a TTL must be known to have run, by a clock that may be fast and with tokens that may be ahead.
local function ttl_proof_age(entry)
    return math.ceil(entry.ttl * (100 + DRIFT_PERCENT) / 100) + TOKEN_LEAD
end

local function entry_due(entry)
    if entry.epoch == 0 then
        return select(2, keeps_left(entry))
    end
    return entry.ttl > 0 and entry.stamp + ttl_proof_age(entry) or NEVER
end

-- Adds a hold to the head's totals. Holds of different kinds, which only a loss of data brings, leave no room.
local function totals_add(record, entry)
    local mixed = record.count > 0 and (record.mode ~= entry.mode or record.limit ~= entry.limit)
    record.mode, record.limit = mixed and MODE_EXCLUSIVE or entry.mode, mixed and 0 or entry.limit
    record.count, record.due = record.count + entry.count, math.min(record.due, entry_due(entry))
    if entry.strict == 0 then
        record.lazy = record.lazy + entry.count
    end
end

local function hold_remove(record, entry)
    if entry.count > 0 then
        record.count, record.holders = math.max(record.count - entry.count, 0), ids_without(record.holders, entry.id)
        record.lazy = math.max(record.lazy - (1 - entry.strict) * entry.count, 0)
        record.due = record.count > 0 and record.due or NEVER
    end
    entry.count, entry.changed, record.changed = 0, true, true
end

-- The entry must have no hold, and its other fields must be set.
local function hold_add(record, entry, count)
    entry.count, entry.changed, record.changed = count, true, true
    if count > 0 then
        totals_add(record, entry)
        record.holders, record.asked = record.holders .. entry.id, entry.strict == 1 and record.asked
        record.untold = record.untold + flag(record.untold > 0)
    end
end

local function want_remove(record, entry)
    if entry.want then
        record.wanted = math.max(record.wanted - math.max(entry.want.count, 1), 0)
    end
    record.queue, entry.want, entry.changed, record.changed = ids_without(record.queue, entry.id), nil, true, true
end

local function arrival_at(record, index)
    local want = entry_of(record, ids_at(record.queue, index)).want
    return want and want.arrival or 0
end

-- Most come last. The others are placed by a binary search.
local function want_add(record, entry, want)
    local low, high = 0, ids_count(record.queue)
    local index = high
    while low < high do
        if arrival_at(record, index) <= want.arrival then
            low = index
        else
            high = index - 1
        end
        index = math.ceil((low + high) / 2)
    end
    local queue, split = record.queue, low * SESSION_LENGTH
    record.queue = split == #queue and queue .. entry.id or sub(queue, 1, split) .. entry.id .. sub(queue, split + 1)
    record.wanted = record.wanted + math.max(want.count, 1)
    entry.want, entry.changed, record.changed = want, true, true
end

-- `record.lone` is the entry of a name that is one field, false for a new name, and nil if the entries have fields
-- of their own. An operation sets `record.sender` to its session.
local function record_parse(name, value)
    local mode, limit, count, lazy, wanted, record_epoch, due, rival, untold, asked, from =
        match(value or '', '^(%d) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d) ()')
    local split = mode and find(value, '|', from, true)
    if split then
        return {
            name = name, entries = {}, mode = mode + 0, limit = limit + 0, count = count + 0, lazy = lazy + 0,
            wanted = wanted + 0, epoch = record_epoch + 0, due = due + 0, rival = rival + 0, untold = untold + 0,
            asked = asked == '1', holders = sub(value, from, split - 1), queue = sub(value, split + 1),
        }
    end
    local record = {
        name = name, entries = {}, mode = 0, limit = 0, count = 0, lazy = 0, wanted = 0, epoch = epoch, due = NEVER,
        rival = 0, untold = 0, holders = '', queue = '', lone = false,
    }
    if value and sub(value, 1, 1) == '=' then
        local entry = entry_parse(sub(value, 2, SESSION_LENGTH + 1), value, SESSION_LENGTH + 2)
        local described = find(value, '\n', 1, true)
        entry.description = described and sub(value, described + 1)
        record.entries[entry.id], record.lone, record.epoch = entry, entry, entry.epoch
        hold_add(record, entry, entry.count)
        record.untold, record.changed = 1, false
    end
    return record
end

local function entry_format(e)
    local w = e.want
    return format('%.0f %.0f', e.epoch, e.stamp) .. hold_write(e) .. ' ' .. e.keeps .. (w and
        format('|%d %d %d %d %.0f %.0f %.0f %.0f ', w.mode, w.limit, w.count, w.no_wait, w.waiter_id, w.arrival,
            w.next_kind, w.recheck_at) .. w.gaps or '')
end

local function record_save(record)
    if not record.changed then
        return
    end
    local name = record.name
    for id, entry in pairs(record.entries) do
        local exists, suffix = entry.count > 0 or entry.want ~= nil, id .. ':' .. name
        if entry.changed and (exists or record.lone == nil) then
            pending['e:' .. suffix] = exists and entry_format(entry)
            if entry.description or not exists then
                pending['d:' .. suffix] = exists and entry.description
            end
        end
    end
    local r = record
    pending['n:' .. name] = (r.holders ~= '' or r.queue ~= '') and
        format('%d %d %d %d %.0f %.0f %.0f %.0f %d %d ', r.mode, r.limit, r.count, r.lazy, r.wanted, r.epoch, r.due,
            r.rival, r.untold, flag(r.asked)) .. r.holders .. '|' .. r.queue
end
