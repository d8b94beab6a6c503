-- Reads and writes a bucket's marker, and tells from it whether leases may have been lost. Needs base.lua.
--
--   VERSION BUCKETS EPOCH GRACE_ENDS CAUSE MARK LONGEST NEXT_LONGEST PERIOD_ENDS EVICTED REPLID RUN_ID
--
-- EPOCH is when a loss was last noticed, and MARK is at least every token handed out. LONGEST is the longest
-- lease in use; at PERIOD_ENDS it falls to the longest seen during the period.

local FORMAT_VERSION = '1'
-- As in enum grace_cause.
local FIRST_USE, EMPTIED, NEW_SERVER, EVICTED, ROLLED_BACK = 0, 1, 2, 3, 4

local function marker_parse(value)
    local version, buckets, epoch, grace_ends, cause, mark, longest, next_longest, period_ends, evicted, replid,
        run_id = match(value, '^(%d+) (%d+) (%d+) (%d+) (%d) (%d+) (%d+) (%d+) (%d+) (%d+) (%x+) (%x+)$')
    return version == FORMAT_VERSION and {
        buckets = buckets, epoch = epoch + 0, grace_ends = grace_ends + 0, cause = cause + 0, mark = mark + 0,
        longest = longest + 0, next_longest = next_longest + 0, period_ends = period_ends + 0, evicted = evicted,
        replid = replid, run_id = run_id,
    }
end

local function marker_format(m)
    return format('%s %s %d %d %d %d %d %d %d %s %s %s', FORMAT_VERSION, m.buckets, m.epoch, m.grace_ends, m.cause,
        m.mark, m.longest, m.next_longest, m.period_ends, m.evicted, m.replid, m.run_id)
end

-- The first 12 digits tell two ids apart as well as all 40, and every batch parses them.
local function info_field(info, name)
    local _, last = find(info, name, 1, true)
    return last and match(sub(info, last + 1, last + 12), '^%x+') or '0'
end

-- A restart, a promotion and another node all bring a new replication id. So does a first replica, which is
-- harmless: then the process is the same, and has no earlier id.
local function server_changed(marker)
    local replication = redis.call('INFO', 'replication')
    local replid = info_field(replication, '\nmaster_replid:')
    if replid == marker.replid then
        return false
    end
    local run_id = info_field(redis.call('INFO', 'server'), '\nrun_id:')
    local changed = run_id ~= marker.run_id or not find(info_field(replication, '\nmaster_replid2:'), '^0+$')
    marker.replid, marker.run_id = replid, run_id
    return changed
end

local function note_lease(marker, lease)
    if now >= marker.period_ends then
        marker.longest, marker.next_longest = marker.next_longest, 0
        marker.period_ends = now + 2 * math.max(marker.longest, lease)
    end
    if lease > marker.longest then
        marker.longest, marker.period_ends = lease, now + 2 * lease
    end
    marker.next_longest = math.max(marker.next_longest, lease)
end

-- Brings the marker up to date with the server, and with what the calling daemon remembers.
local function marker_check(marker, daemon)
    local fresh = not marker
    marker = marker or {buckets = daemon.buckets, mark = 0, longest = 0, next_longest = 0, period_ends = 0}
    local evicted = info_field(redis.call('INFO', 'stats'), '\nevicted_keys:')
    local moved = server_changed(marker)
    local cause = fresh and (daemon.epoch == 0 and FIRST_USE or EMPTIED)
        or moved and NEW_SERVER
        or evicted ~= marker.evicted and EVICTED
        or marker.mark < daemon.mark and ROLLED_BACK
    marker.evicted = evicted

    -- A marker that has gone back in time may have forgotten a long lease, and one that a newcomer wrote never
    -- knew of it.
    local news = cause or (daemon.epoch ~= 0 and daemon.epoch ~= marker.epoch)
    local longest = math.max(marker.longest, daemon.longest, daemon.lease)
    note_lease(marker, daemon.lease)
    if cause then
        marker.epoch, marker.cause = now, cause
        marker.grace_ends = now + (cause == FIRST_USE and daemon.first_wait or longest)
    elseif news and marker.epoch + longest > marker.grace_ends then
        marker.grace_ends = marker.epoch + longest
        marker.cause = marker.cause == FIRST_USE and EMPTIED or marker.cause
    end
    -- A clock that steps back must not bring a grace back, or draw one out.
    marker.grace_ends = marker.grace_ends > now and math.min(marker.grace_ends, now + math.max(longest, daemon.first_wait)) or 0
    -- The hosts will remember this marker from now on, so it must know what the grace waits for.
    if news and marker.grace_ends > 0 and longest > marker.longest then
        marker.longest, marker.period_ends = longest, now + 2 * longest
    end
    marker.mark = math.max(marker.mark, daemon.mark)
    return marker
end
