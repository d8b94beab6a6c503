-- Keeps daemons of storage format 1 from granting, and takes their keeps over. A part of sync.lua.
--
-- Their marker is the key `old_marker_key`. While it is theirs, it is held in a grace period: they go on renewing
-- their leases, and grant nothing. Once none is left it becomes MOVED, which they refuse to work with.
--
--   old_format    CURSOR NEXT EVICTED HOST    the search for their records: where it is, when it goes on, Redis's
--                                             count of evicted keys when it began, and whose lock it waits for

local FAR_FUTURE, SEARCH_PAUSE = '9000000000000000', 200000
local OLD_MODES = {x = MODE_EXCLUSIVE, s = MODE_SHARED, n = MODE_SEMAPHORE}

local function evicted_count()
    return info_id(call('INFO', 'stats'), '\nevicted_keys:')
end

-- Returns whether the key could be read, which in a Cluster it cannot while its slot is half moved; whether it is
-- theirs; and whether they were free to grant.
local function old_daemons_stop()
    local value = redis.pcall('GET', old_marker_key)
    if type(value) == 'table' then
        return KEYS[2] and call('GET', old_marker_key) -- raises it again, with its line
    end
    local head, grace_ends, mark, longest, tail = match(value or '', '^(1 %d+ %d+) (%d+) %d (%d+) (%d+) %d+ (.*)$')
    if head then
        clock, longest = math.max(clock, mark + 1), math.max(longest + 0, header.lease)
        marker.longest = math.max(marker.longest, longest)
        call('SET', old_marker_key, format('%s %s 2 %s %.0f %.0f %s', head, FAR_FUTURE, mark, longest, longest, tail))
    elseif value ~= MOVED then
        call('SET', old_marker_key, MOVED)
    end
    return true, head ~= nil, grace_ends == '0'
end

-- Returns the name of a host that holds the record's lock, if there is one.
local function old_holder(value, now)
    for kind, host, ends, count in string.gmatch('\n' .. value,
            '\n([hH])%d* (%S+) %d+ %d+ %d+ (%d+) %d+ %d %S+ %a %d+ (%d+)') do
        if count ~= '0' and (kind == 'H' or ends + 0 > now) then
            local _, last = find(value, '\ni ' .. host .. ' ', 1, true)
            return last and match(value, '^%d+ %d+ %d+ host=(%S+)', last + 1) or 'unnamed'
        end
    end
end

-- A host that has moved brings the keeps of its holders with it, so those are left out.
local function old_keeps_gather(name, value, now)
    local by_host = {}
    for host, token, ends, mode, limit, attached in string.gmatch('\n' .. value,
            '\nk (%S+) (%d+) (%d+) (%a) (%d+) (%d)') do
        local who = sub(host, -MEMBER_LENGTH)
        if ends + 0 > now and OLD_MODES[mode] and not (attached == '1' and session_of(who)) then
            local _, last = find(value, '\ni ' .. host .. ' ', 1, true)
            by_host[who] = by_host[who] or {
                name = name, session = who .. 'ffff', description = last and match(value, '(host=%S+)', last),
                hold = {lease_id = token + 0, mode = OLD_MODES[mode], limit = limit + 0}, ends = {},
            }
            table.insert(by_host[who].ends, format('1:%.0f,', ends - now))
        end
    end
    for _, kept in pairs(by_host) do
        kept.hold.keeps = table.concat(kept.ends)
        keeps_to_import = keeps_to_import or {}
        keeps_to_import[#keeps_to_import + 1] = kept
    end
end

-- Takes one step through their records. None can gain a holder while their grace lasts, so one pass within it is
-- enough. Returns true at its end; otherwise also the host that it waits for, if any.
local function old_records_search(search)
    local cursor, next_at, evicted, host = match(search, '^(%d+) (%d+) (%S+) (%S+)$')
    if clock < next_at + 0 then
        return false, host
    end
    local prefix, time = sub(KEY, 1, -6) .. 'lock:', call('TIME')
    local now = time[1] * 1000000 + time[2]
    local page = call('SCAN', cursor, 'MATCH', string.gsub(prefix, '%p', '\\%0') .. '*', 'COUNT', '250')
    host = nil
    for _, key in ipairs(page[2]) do
        local value = redis.pcall('GET', key)
        local holder = type(value) == 'string' and old_holder(value, now)
        if not holder and type(value) == 'string' then
            old_keeps_gather(sub(key, #prefix + 1), value, now)
            call('DEL', key)
        end
        host = holder or host
    end
    clock = math.max(clock, now)
    pending.old_format = format('%s %.0f %s %s', host and cursor or page[1], host and clock + SEARCH_PAUSE or 0,
        evicted, host or '-')
    status.busy = flag(not host)
    return not host and page[1] == '0', host
end
