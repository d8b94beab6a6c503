-- The roll call that follows a loss of data. A part of sync.lua; docs/design.md gives the argument.
--
--   roll_call    FRESH WAITED    whether a fresh host has reported; for how long the epoch is known to have lasted
--   awaited      lines as in `roster`: the hosts that have joined or are in someone's copy, and have not reported
--   reported     the members that have

local function announce()
    redis.pcall('PUBLISH', channel .. 'fleet', '#' .. header.bucket)
end

-- Returns false if the server gives no way to tell it from another.
local function identify()
    marker.replid, marker.run_id = replid, info_id(call('INFO', 'server'), '\nrun_id:')
    return replid ~= '-' or marker.run_id ~= '-'
end

-- Gaining a first replica brings a new replication id too. Then the process is the same, and has no earlier id.
local function gained_replica()
    local run_id, had_replid = marker.run_id, marker.replid ~= '-'
    identify()
    return had_replid and run_id ~= '-' and run_id == marker.run_id and
        find(info_id(replication, '\nmaster_replid2:'), '^0+$')
end

-- Why leases may have been lost, unless the server has shown that it is the same and has all that this host knows.
local function loss_cause()
    if not marker then
        return header.longest == 0 and GRACE_FIRST_USE or GRACE_EMPTIED
    elseif not same_server and not gained_replica() or header.epoch > marker.epoch then
        return GRACE_NEW_SERVER
    elseif header.epoch == marker.epoch then
        -- A session may also be missing because a batch that was long on its way finds it dead.
        local forgotten = header.answered > (session and session.batch or 0) and
            (session or last_clock < header.seen + header.lease / 2)
        return (forgotten or last_clock < header.seen) and GRACE_ROLLED_BACK
    end
end

-- Every session ends, and so every record is void but for its keeps. This host's report is awaited, since it may
-- know of hosts that nobody else here does.
local function roll_call_begin(cause)
    for who in string.gmatch(roster_text, '(%x+) [^\n]*\n') do
        sessions[who], pending['s:' .. who] = false, false
    end
    session, sessions[member], pending['s:' .. member] = false, false, false
    clock = math.max(clock, header.epoch + 1, header.seen + 1)
    if header.clock_unsure == 1 or header.answered == 0 and not marker then
        clock = math.max(clock, header.wall + skew)
    end
    local still_new = marker and marker.in_roll_call and marker.cause == GRACE_FIRST_USE and header.longest == 0
    marker = {
        buckets = header.buckets, epoch = clock, epoch_text = format('%.0f', clock), in_roll_call = true, version = 0,
        cause = still_new and cause ~= GRACE_OLD_FORMAT and GRACE_FIRST_USE or cause, vouched = 0,
        longest = math.max(marker and marker.longest or 0, header.longest), due_stamp = 0, due_age = 0, upkeep_at = 0,
    }
    roster_put('')
    roster_reset_counts()
    pending.roll_call, pending.awaited, pending.reported = '0 0', member .. ' ' .. ARGV[4] .. '\n', ''
    announce()
    return identify()
end

-- Ends the search for records of the old format, unless one may have been evicted under its holder.
local function old_format_is_over(search)
    local over, host = old_records_search(search)
    missing = host and host ~= '-' and '1 ' .. host or ''
    local evicted = match(search, '^%d+ %d+ (%S+)')
    if over then
        call('SET', old_marker_key, MOVED)
        pending.old_format = false
    end
    if over and evicted ~= '-' and evicted ~= evicted_count() then
        pending.old_format = '0 0 - -'
        roll_call_begin(GRACE_OLD_FORMAT)
        status.standing = STANDING_OUTDATED
        return false
    end
    return over
end

-- A host that is in touch but has not reported is still writing back, and its session covers what it holds.
local function someone_is_reclaiming(awaited)
    for who in string.gmatch(awaited, '(%x+) [^\n]*\n') do
        if list_has(roster_text, who) then
            return true
        end
    end
end

-- Takes this host's part in the roll call, and ends that if it can.
local function roll_call_attend(old_are_stopped)
    local fresh, waited = match(get('roll_call') or '0 0', '^(%d) (%d+)$')
    local awaited, reported = get('awaited') or '', get('reported') or ''
    fresh, waited = fresh == '1', math.max(waited + 0, header.epoch_age)
    marker.longest = math.max(marker.longest, header.longest)
    if marker.cause == GRACE_FIRST_USE and header.longest > 0 then
        marker.cause = GRACE_EMPTIED
    end

    local function await(who, line)
        if not list_has(reported, who) and not list_has(awaited, who) then
            awaited = awaited .. line
        end
    end
    await(member, member .. ' ' .. ARGV[4] .. '\n')
    if header.stage >= STAGE_REPORT and not list_has(reported, member) then
        reported, awaited = reported .. member .. ' ', list_without(awaited, member)
        for line, who in string.gmatch(ARGV[6], '((%x+) [^\n]*\n)') do
            await(who, line)
        end
        if header.fresh == 1 then
            fresh, session.joined, first_joined = true, 0, 0
        end
    end
    status.standing = list_has(reported, member) and STANDING_REPORTED or STANDING_AWAITED
    pending.roll_call, pending.awaited, pending.reported = format('%d %.0f', flag(fresh), waited), awaited, reported
    missing = list_summary(awaited)

    local search = get('old_format')
    local all_heard = fresh and awaited == '' and not search
    local long_enough = waited >= marker.longest or header.init == 1 and marker.cause == GRACE_FIRST_USE
    if old_are_stopped and (all_heard or long_enough and not someone_is_reclaiming(awaited)) and
            (not search or old_format_is_over(search)) then
        marker.in_roll_call, missing = false, ''
        pending.roll_call, pending.awaited, pending.reported = false, false, false
        sweep_plan(clock)
        announce()
    end
end
