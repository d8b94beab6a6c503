-- What a batch does about its session when that is more than to renew it. A part of sync.lua.

-- A daemon that has restarted cannot tell whether the data went back meanwhile. One that has spoken since has
-- checked that. Returns true if none has, though there is one that may hold a lock.
local function awaits_other_daemon()
    local awaits = false
    for who in string.gmatch(header.returned > 0 and roster_text or '', '(%x+) [^\n]*\n') do
        local other = who ~= member and session_of(who)
        if other and other.stamp > header.returned then
            return false
        end
        awaits = awaits or other and other.joined <= marker.vouched
    end
    return awaits
end

local function admit()
    local unsure = awaits_other_daemon()
    -- This host's copy of the roster lists all who joined up to that version.
    if session.joined <= marker.vouched and not unsure then
        marker.vouched = math.max(marker.vouched, header.version)
    end
    -- With no admitted host left there is nobody to tell. One that has died never reports, so a roll call that
    -- waits for it also waits for its successor.
    local others = list_without(roster_text, member)
    local only_predecessor = ARGV[5] ~= '' and others ~= '' and list_without(others, ARGV[5]) == ''
    if session.joined > marker.vouched and (first_joined > marker.vouched or only_predecessor) then
        marker.vouched = marker.version
        clock = math.max(clock, header.clock_unsure * (header.wall + skew)) -- nobody has kept the clock going
    end
    if session.joined > marker.vouched or unsure then
        status.standing = STANDING_UNVOUCHED
        missing = list_summary(list_has(others, last_sender) and match(others, last_sender .. ' [^\n]*\n') or others)
        local sponsor = last_sender ~= member and last_sender or sub(others, 1, MEMBER_LENGTH)
        redis.pcall('PUBLISH', channel .. 'host:' .. sponsor, '#' .. header.bucket)
    else
        status.standing = STANDING_ADMITTED
        status.busy = flag(marker.vouched < marker.version and last_sender == member or status.busy == 1)
    end
    if header.version ~= marker.version then
        roster = roster_text
    end
end

local function attend(old_are_stopped)
    if not session or session.id ~= me then
        session_begin()
    end
    local changed_lease = session.lease ~= header.lease
    session.stamp, session.lease = clock, header.lease
    if changed_lease or clock >= review_at or header.proof_age > 0 and header.proof_stamp >= marker.due_stamp then
        roster_review()
    end
    if marker.in_roll_call then
        roll_call_attend(old_are_stopped)
    end
    if header.stage >= STAGE_LEAVE and status.standing ~= STANDING_OUTDATED then
        session_end(member, header.stage == STAGE_ABANDON or session.hinted > session.acknowledged)
        roster_review()
        status.standing = STANDING_LEFT
    elseif not marker.in_roll_call then
        admit()
    end
end

local cause = loss_cause()
if cause and not roll_call_begin(cause) then
    return redis.error_reply('LOCKD this server gives neither run_id nor master_replid in INFO, so lockd cannot ' ..
        'see when it has been replaced, and could grant a lock twice')
end
local old_are_stopped, old_format, they_could_grant = old_daemons_stop()
if old_format and (they_could_grant or not get('old_format')) then
    roll_call_begin(GRACE_OLD_FORMAT)
    pending.old_format = '0 0 ' .. evicted_count() .. ' -'
elseif cause and get('old_format') then
    pending.old_format = '0 0 ' .. (old_format and evicted_count() or '-') .. ' -'
end

if header.epoch ~= marker.epoch then
    status.standing = STANDING_OUTDATED
elseif session and session.batch >= header.number or not session and header.answered > 0 then
    status.standing = STANDING_IGNORED
else
    attend(old_are_stopped)
end

sweeping = not marker.in_roll_call and status.standing == STANDING_ADMITTED and clock >= sweep_state().at
pending.review = format('%.0f %.0f', first_joined, review_at)
marker.upkeep_at = math.min(review_at, sweep_state().at)
marker_put()
