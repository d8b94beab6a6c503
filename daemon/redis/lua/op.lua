-- Makes a record agree with what one host says that it holds and wants. Needs sync.lua, record.lua and
-- queue.lua.
--
-- `batch` is what the operations of one call share: host, number, token (the first one reserved), lease,
-- grace (time left), full (Redis is at maxmemory) and name_from (where the name starts in a key).

-- As in enum verdict and enum hold_fate.
local NONE, BLOCKED, RECALLING, PAUSED, CONFLICT = 0, 1, 2, 3, 4
local KEPT, TAKEN, BROKEN = 0, 1, 2
-- A hold that is handed over ends when its want would have, so only a recent want is worth it.
local OFFER_SPAN = 100000

local function op_parse(spec)
    local _, last, want_ttl, want_mode, want_limit, want_count, strict, ticket, age, barrier, keep, patient, hasty,
        offer, peek, token, mode, limit, count, ttl, keeps = find(spec,
        '^(%d+) (%a) (%d+) (%d+) (%d) (%d+) (%d+) (%d+) (%d+) (%d) (%d) (%d) (%d) (%d+) (%a) (%d+) (%d+) (%d+) (%S+)')
    return {
        token = token + 0, mode = mode, limit = limit + 0, count = count + 0, ttl = ttl * 1000,
        strict = strict == '1', keeps = keeps, keep = keep + 0, patient = patient == '1', want_ttl = want_ttl * 1000,
        peek = peek == '1', info = last < #spec and sub(spec, last + 2),
        want = want_count ~= '0' and {
            mode = want_mode, limit = want_limit + 0, count = want_count + 0, ticket = ticket,
            arrival = now - age, barrier = barrier ~= '0' and now - age + barrier or 0, hasty = hasty == '1',
            offer = offer == '1' and now + OFFER_SPAN or 0, strict = strict == '1',
        },
    }
end

local function take_entry(list, host)
    local _, index = entry_of(list, host)
    return index and table.remove(list, index)
end

-- Of two leases that cannot both be live, the later one is: the other came back with old data.
local function reclaim(record, op)
    local function conflicts(hold)
        return hold.count > 0 and (op.mode == 'x' or hold.mode ~= op.mode or hold.limit ~= op.limit)
    end
    local holds = {}
    for _, hold in ipairs(record.holds) do
        if not conflicts(hold) then
            holds[#holds + 1] = hold
        elseif hold.token > op.token then
            return TAKEN
        end
    end
    record.holds = holds
    return KEPT
end

local function fate_of(record, op, old, batch)
    local mine = old and (old.token == op.token or op.any_token)
    if mine and old.count == 0 then
        return BROKEN
    elseif mine and (old.mode == 's' or old.count >= op.count) then
        return KEPT
    elseif batch.grace == 0 then
        return TAKEN
    end
    return op.count > 0 and reclaim(record, op) or KEPT
end

-- `terms` is an operation or a want.
local function hold_add(record, terms, host, number, token)
    local hold = {
        host = host, batch = number, token = token, at = now, told = 0, asked = false, breaks = '-',
        mode = terms.mode, limit = terms.limit, count = 0, strict = terms.strict,
    }
    record.holds[#record.holds + 1] = hold
    return hold
end

-- The host names the keeps that are still attached, so any other was waived, or never reached a client.
-- Of its readers that have left, only the keep that ends last matters.
local function keeps_update(record, op, host)
    if #record.keeps == 0 and #op.keeps < 2 then
        return
    end
    local keeps, named, reader = {}, {}, nil
    local function add(keep)
        if keep.host ~= host or keep.attached or keep.mode ~= 's' then
            keeps[#keeps + 1] = keep
        elseif not reader or keep.ends > reader.ends then
            reader = keep
        end
    end
    for token, left, mode, limit, attached in string.gmatch(op.keeps, '(%d+):(%d+):(%a):(%d+):(%d)') do
        named[token + 0] = true
        add({host = host, token = token + 0, ends = now + left, mode = mode, limit = limit + 0,
            attached = attached == '1'})
    end
    for _, keep in ipairs(record.keeps) do
        if keep.host ~= host or not (keep.attached or named[keep.token]) then
            add(keep)
        end
    end
    keeps[#keeps + 1] = reader
    record.keeps = keeps
end

local function want_insert(record, want, old, batch)
    -- Each operation's delay makes the arrival look later, so the earliest estimate is the best.
    if old and old.ticket == want.ticket then
        want.arrival = math.min(want.arrival, old.arrival)
    end
    want.host, want.batch, want.ends, want.recheck = batch.host, batch.number, now + batch.lease, 0
    local index = #record.wants + 1
    while index > 1 and record.wants[index - 1].arrival > want.arrival do
        index = index - 1
    end
    table.insert(record.wants, index, want)
end

-- Returns the hold and the number of places granted.
local function grant(record, batch, op, hold, admitted)
    local want = op.want
    -- Only the first waiter is known to be ahead of those that find no room on other hosts.
    local granted = want.mode == 'n' and rival_of(record, admitted, batch.host) and 1 or admitted[want]
    hold = hold or hold_add(record, want, batch.host, batch.number, batch.token)
    hold.count = hold.mode == 's' and 1 or hold.count + granted
    hold.ends = now + op.want_ttl
    if op.keep > 0 then
        record.keeps[#record.keeps + 1] = {
            host = batch.host, token = batch.token, ends = now + op.keep, mode = hold.mode, limit = hold.limit,
            attached = true,
        }
    end
    -- The entry guards the place of those behind until the host's next operation, which follows at once.
    want.count = want.count - granted
    if want.count == 0 and want.barrier == 0 then
        take_entry(record.wants, batch.host)
    end
    return hold, granted
end

-- Saves the next hosts a round trip. One that misses the hint, or has moved on, replaces the hold like any other.
local function hand_over(record, admitted, batch, name)
    local handed = false
    for i = #record.wants, 1, -1 do
        local want = record.wants[i]
        if admitted[want] and want.offer > now and want.recheck > 0 and want.host ~= batch.host then
            local hold = hold_add(record, want, want.host, want.batch, batch.token)
            local rival = rival_of(record, admitted, want.host)
            hold.count, hold.ends, hold.told = 1, want.ends, rival or 0
            local info = record.infos[want.host]
            record.infos[want.host] = info and string.gsub(info, ' 0 %d+ ', format(' 1 %d ', batch.token), 1)
            hint(want.host, format('h %d %d %d %d', want.batch, batch.token, now,
                rival and math.max(now - rival, 0) or -1), name)
            table.remove(record.wants, i)
            handed = true
        end
    end
    return handed
end

local function other_limit(taken, want)
    return want.mode == 'n' and taken.mode == 'n' and taken.limit ~= want.limit
end

local function refuse(record, batch, op)
    local want = op.want
    local sure = occupancy(record, true, batch.host)
    local verdict = other_limit(sure, want) and CONFLICT or admit(record, sure)[want] and RECALLING or BLOCKED
    if verdict == CONFLICT or (verdict == BLOCKED and not op.patient) then
        take_entry(record.wants, batch.host)
    end
    want.hasty = verdict == RECALLING and (want.hasty or other_limit(occupancy(record), want))
    return verdict
end

-- When a waiter must look again if no hint comes: when something in its way expires, or turns sure.
local function recheck_at(record, batch)
    local at = now + (batch.grace > 0 and batch.grace or batch.lease)
    for _, list in ipairs({record.holds, record.wants, record.keeps}) do
        for _, entry in ipairs(list) do
            if entry.host ~= batch.host or list == record.keeps then
                at = math.min(at, entry.ends)
            end
            if list == record.holds and entry.host ~= batch.host and not hold_is_sure(entry) then
                at = math.min(at, entry.at + SILENCE)
            end
        end
    end
    return at
end

-- Each order is FIRST:LAST:NOW:AT, a range of tokens. They are repeated for a lease, as answers can be lost.
local function breaks_report(hold, breaks, batch, result)
    local kept = {}
    for order, first, last, at_once, at in string.gmatch(breaks, '((%d+):(%d+):(%d):(%d+))') do
        result[#result + 1], result[#result + 2], result[#result + 3] = first + 0, last + 0, at_once + 0
        if now - at < batch.lease then
            kept[#kept + 1] = order
        end
    end
    hold.breaks = #kept > 0 and table.concat(kept, ',') or '-'
end

-- Returns the fields of struct op_result, in order.
local function op_apply(batch, key, value, op)
    local me = batch.host
    local record = record_parse(key, value, me)
    local old_hold, old_want = take_entry(record.holds, me), take_entry(record.wants, me)
    if op.peek then
        local sure = occupancy(record, true)
        local blocked = room(sure, op.want.mode, op.want.limit) == 0 and not other_limit(sure, op.want)
        return {blocked and BLOCKED or NONE, KEPT, 0, 0, 0, 0, -1, 0}
    elseif (old_hold and old_hold.batch > batch.number) or (old_want and old_want.batch > batch.number) then
        return {REPEAT}
    end

    local fate = (op.token > 0 or op.any_token) and fate_of(record, op, old_hold, batch) or KEPT
    local hold
    if op.count > 0 and fate == KEPT then
        hold = hold_add(record, op, me, batch.number, op.token)
        hold.count, hold.ends = op.count, now + op.ttl
    end
    keeps_update(record, fate == KEPT and op or {keeps = ''}, me)

    local verdict, granted = NONE, 0
    if op.want and (batch.grace > 0 or batch.full) then
        verdict = PAUSED
        op.want.hasty = false
        if old_want or not batch.full then
            want_insert(record, op.want, old_want, batch)
        end
    elseif op.want then
        want_insert(record, op.want, old_want, batch)
        local admitted = admit(record, occupancy(record))
        if admitted[op.want] then
            hold, granted = grant(record, batch, op, hold, admitted)
        else
            verdict = refuse(record, batch, op)
        end
    end

    local want = entry_of(record.wants, me)
    local recheck = op.want and recheck_at(record, batch) or now
    -- A host that finds Redis full asks again when it no longer is. Until then, waking it would gain nothing.
    if want and not batch.full then
        want.recheck = math.min(recheck, now + math.floor(batch.lease / 3))
    end
    local changed, rival = old_hold or old_want or hold or want or #record.keeps > 0, nil
    if #record.wants > 0 then
        local admitted = admit(record, occupancy(record))
        rival = hold and rival_of(record, admitted, me)
        if hold then
            hold.told = rival or 0
        end
        local expiry = math.min(hold and hold.ends or math.huge, want and want.ends or math.huge)
        if batch.grace == 0 then
            local name = sub(key, batch.name_from)
            changed = not batch.full and hand_over(record, admitted, batch, name) or changed
            changed = notify(record, admitted, name, me, expiry) or changed
        end
    end

    local result = {verdict, fate, granted, hold and hold.token or 0, flag(want), 0,
        rival and math.max(now - rival, 0) or -1, recheck - now}
    if hold and old_hold and old_hold.breaks ~= '-' and op.count > 0 and fate == KEPT then
        breaks_report(hold, old_hold.breaks, batch, result)
    end
    if op.info then
        record.infos[me] = format('%d %d %d ', now, granted, batch.token) .. op.info
    elseif op.count == 0 and (hold or want) and old_hold then
        record.infos[me] = nil
    end
    if changed then
        result[6] = flag(record_save(record, me, batch.lease))
    end
    return result
end
