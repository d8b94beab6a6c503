-- Reads and writes a name's record: a string of lines, each about one host. Needs base.lua.
--
--   h HOST BATCH TOKEN AT ENDS TOLD ASKED BREAKS MODE LIMIT COUNT STRICT                   places held
--   w HOST BATCH ENDS MODE LIMIT COUNT TICKET ARRIVAL BARRIER HASTY RECHECK OFFER STRICT   places wanted
--   k HOST TOKEN ENDS MODE LIMIT ATTACHED                                                  kept by keep=
--   i HOST AT GRANTED TOKEN TEXT                                                           who they are
--
-- MODE is x (exclusive), s (shared) or n (semaphore). A record with one hold and nothing else but its `i`
-- line starts instead with H and its host's lease in milliseconds. It ends with the key's TTL, so a new TTL
-- alone renews it; the number keeps a late renewal from undoing a change of the `lease` setting.
-- Wants are in order of arrival. Until OFFER, one may be turned into a hold without its host asking again.
-- A hold with no places was broken, and stays until its host has seen that.
--
-- TEXT is rows of key=value fields, parted by tabs: first `host= waiters=`, then one for each holder and for
-- the first waiters, with `age_ms` as of AT. The first GRANTED waiters have held since AT, with tokens from
-- TOKEN up.

-- A live host makes its lease strict, refreshes it or gives it up well within this time.
local SILENCE = 500000

local function hold_parse(line)
    local host, batch, token, at, ends, told, asked, breaks, mode, limit, count, strict =
        match(line, '^%S+ (%S+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d) (%S+) (%a) (%d+) (%d+) (%d)$')
    return host and {
        host = host, batch = batch + 0, token = token + 0, ends = ends + 0, told = told + 0,
        at = math.min(at + 0, now), -- the clock may have stepped back
        asked = asked == '1', breaks = breaks, mode = mode, limit = limit + 0, count = count + 0,
        strict = strict == '1',
    }
end

local function want_parse(line)
    local host, batch, ends, mode, limit, count, ticket, arrival, barrier, hasty, recheck, offer, strict =
        match(line, '^w (%S+) (%d+) (%d+) (%a) (%d+) (%d+) (%d+) (%d+) (%d+) (%d) (%d+) (%d+) (%d)$')
    return host and {
        host = host, batch = batch + 0, ends = ends + 0, mode = mode, limit = limit + 0, count = count + 0,
        ticket = ticket, arrival = arrival + 0, barrier = barrier + 0, hasty = hasty == '1',
        recheck = recheck + 0, offer = offer + 0, strict = strict == '1',
    }
end

local function keep_parse(line)
    local host, token, ends, mode, limit, attached = match(line, '^k (%S+) (%d+) (%d+) (%a) (%d+) (%d)$')
    return host and {
        host = host, token = token + 0, ends = ends + 0, mode = mode, limit = limit + 0,
        attached = attached == '1',
    }
end

local function append_live(list, entry)
    if entry and entry.ends > now then
        list[#list + 1] = entry
    end
end

local function entry_of(list, host)
    for i = 1, #list do
        if list[i].host == host then
            return list[i], i
        end
    end
end

-- Leaves out what has expired, and lines that it cannot read. `infos` maps a host to "AT GRANTED TOKEN TEXT".
-- The caller is about to replace the hold of host `me`, if given, which saves asking for its TTL.
local function record_parse(key, value, me)
    local record = {key = key, holds = {}, wants = {}, keeps = {}, infos = {}}
    local from = 1
    while value and from <= #value do
        local stop = find(value, '\n', from, true) or #value + 1
        local kind = sub(value, from, from)
        if kind == 'i' then
            local _, last, host = find(value, '^i (%S+) ', from)
            if host then
                record.infos[host] = sub(value, last + 1, stop - 1)
            end
        elseif kind == 'w' then
            append_live(record.wants, want_parse(sub(value, from, stop - 1)))
        elseif kind == 'k' then
            append_live(record.keeps, keep_parse(sub(value, from, stop - 1)))
        else
            local hold = hold_parse(sub(value, from, stop - 1))
            if hold and kind == 'H' then
                hold.ends = now + 1000 + (hold.host == me and 0 or 1000 * redis.call('PTTL', key))
            end
            append_live(record.holds, hold)
        end
        from = stop + 1
    end
    for _, keep in ipairs(record.keeps) do
        local hold = entry_of(record.holds, keep.host)
        keep.attached = keep.attached and hold ~= nil and hold.count > 0
    end
    return record
end

-- True if the hold is in use, or its host has failed. Otherwise it may be an idle lease that lingers.
local function hold_is_sure(hold)
    return hold.strict or now - hold.at >= SILENCE
end

-- Returns true if the record is one that starts with H. Only its holder, `me`, may write it so.
local function record_save(record, me, lease)
    local holds, lines, hosts, last = record.holds, {}, {}, 0
    local first = holds[1]
    local alone = #holds == 1 and #record.wants + #record.keeps == 0 and first.host == me and first.breaks == '-'
    local kind = alone and format('H%d', lease / 1000) or 'h'
    local function add(entry, line)
        lines[#lines + 1] = line
        hosts[#hosts + 1] = entry.host
        last = math.max(last, entry.ends)
    end
    for _, h in ipairs(holds) do
        add(h, format('%s %s %d %d %d %d %d %d %s %s %d %d %d', kind, h.host, h.batch, h.token,
            h.at, alone and 0 or h.ends, h.told, flag(h.asked), h.breaks, h.mode, h.limit, h.count, flag(h.strict)))
    end
    for _, w in ipairs(record.wants) do
        add(w, format('w %s %d %d %s %d %d %s %d %d %d %d %d %d', w.host, w.batch, w.ends, w.mode, w.limit, w.count,
            w.ticket, w.arrival, w.barrier, flag(w.hasty), w.recheck, w.offer, flag(w.strict)))
    end
    for _, k in ipairs(record.keeps) do
        add(k, format('k %s %d %d %s %d %d', k.host, k.token, k.ends, k.mode, k.limit, flag(k.attached)))
    end
    for _, host in ipairs(hosts) do
        if record.infos[host] then
            lines[#lines + 1] = 'i ' .. host .. ' ' .. record.infos[host]
            record.infos[host] = nil
        end
    end
    if #lines == 0 then
        redis.call('DEL', record.key)
    else
        redis.call('SET', record.key, table.concat(lines, '\n'), 'PX', format('%d', math.ceil((last - now) / 1000)))
    end
    return alone
end
