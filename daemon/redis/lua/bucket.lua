-- The fields of a bucket's hash that every script starts from. Needs hash.lua. daemon/redis/script.c adds
-- the constants of daemon/lease/wire.h to each script, with `match` and functions such as header_read().
--
--   marker      FORMAT BUCKETS EPOCH CAUSE OPEN VERSION VOUCHED LONGEST DUE_STAMP DUE_AGE UPKEEP_AT REPLID RUN_ID
--   clock       CLOCK SKEW LAST_SENDER
--   s:MEMBER    SESSION BATCH STAMP LEASE JOINED HINTED ACKNOWLEDGED
--   sweep       AT CURSOR AGAIN_AT    when sweep.lua takes its next step, from where, and when another pass is due
--
-- The marker says which server and epoch the hash belongs to.
-- EPOCH is the clock when a loss of data was last noticed. OPEN is 0 while its roll call lasts. VERSION counts
-- the changes of the roster, and a session is admitted once VOUCHED has reached its JOINED. UPKEEP_AT is when
-- the roster or the records are next due to be looked through. SKEW is the clock less the wall clock of LAST_SENDER,
-- the last admitted member to send a batch.

local function marker_parse(value)
    local storage, buckets, epoch, cause, open, version, vouched, longest, due_stamp, due_age, upkeep_at, replid,
        run_id = match(value, '^(%d+) (%d+) (%d+) (%d+) (%d) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+) (%S+)$')
    return storage and storage + 0 == STORAGE_FORMAT and {
        buckets = buckets + 0, epoch = epoch + 0, cause = cause + 0, in_roll_call = open == '0', version = version + 0,
        vouched = vouched + 0, longest = longest + 0, due_stamp = due_stamp + 0, due_age = due_age + 0,
        upkeep_at = upkeep_at + 0, replid = replid, run_id = run_id, epoch_text = epoch,
    }
end

local function session_parse(value)
    local id, batch, stamp, lease, joined, hinted, acknowledged =
        match(value or '', '^(%x+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)$')
    return id and {
        id = id, batch = batch + 0, stamp = stamp + 0, lease = lease + 0, joined = joined + 0, hinted = hinted + 0,
        acknowledged = acknowledged + 0,
    } or false
end

local function session_put(s)
    pending['s:' .. sub(s.id, 1, MEMBER_LENGTH)] = format('%s %.0f %.0f %.0f %.0f %.0f %.0f', s.id, s.batch, s.stamp,
        s.lease, s.joined, s.hinted, s.acknowledged)
end

-- Sessions that have been read, by member. False for a member that has none.
local sessions = {}

local function session_of(member)
    if sessions[member] == nil then
        sessions[member] = session_parse(get('s:' .. member))
    end
    return sessions[member]
end

-- Each script sets these before it uses the other parts.
local marker, clock, epoch, channel

local function marker_put()
    local m = marker
    pending.marker = format('%d %d %s %d %d %.0f %.0f %.0f %.0f %.0f %.0f %s %s', STORAGE_FORMAT, m.buckets,
        m.epoch_text, m.cause, flag(not m.in_roll_call), m.version, m.vouched, m.longest, m.due_stamp, m.due_age,
        m.upkeep_at, m.replid, m.run_id)
end

local function sweep_state()
    local at, cursor, again_at = match(get('sweep') or '', '^(%d+) (%d+) (%d+)$')
    return {at = tonumber(at) or NEVER, cursor = cursor or '0', again_at = tonumber(again_at) or NEVER}
end

local function sweep_put(sweep)
    pending.sweep = sweep.at < NEVER and format('%.0f %s %.0f', sweep.at, sweep.cursor, sweep.again_at)
end

-- Schedules a whole pass of the sweep to begin by this time, or after the one that is under way.
local function sweep_plan(at)
    local sweep = sweep_state()
    local key = sweep.cursor == '0' and 'at' or 'again_at'
    sweep[key] = math.min(sweep[key], at)
    sweep_put(sweep)
end
