-- Runs one batch of one host: its heartbeat, and its operations.
--
-- KEYS: the bucket's hash; outside a Cluster also the key of old_format.lua.
-- ARGV: the header, the session's id, the prefix of channels, the host's name, the member that ran before this
--       daemon, its copy of the roster, a letter for each operation's kind; then each operation's field; then
--       each one's HOLD_FIELDS KEEPS[|WANT_FIELDS GAPS][LF DESCRIPTION]. OP_RESTORE has its session for a
--       description.
-- Returns the status, the roster if the copy is old, the hosts that grants wait for, unacknowledged hints, the
-- holds that dead hosts have left, and the index and result of each operation but for those that went the common
-- way: done, and granted in full.
--
-- Most batches are a heartbeat and common cases. Lua makes a function each time that it passes the definition,
-- so the parts that they don't need come last, or inside an `if`.

--include hash.lua
--include bucket.lua

local FIRST_FIELD = 8
local header, me, kinds = header_read(ARGV[1]), ARGV[2], ARGV[7]
local member, op_count = sub(me, 1, MEMBER_LENGTH), #kinds
channel = ARGV[3]

local values = call('HMGET', KEY, 'marker', 'clock', 's:' .. member,
    unpack(ARGV, FIRST_FIELD, FIRST_FIELD + op_count - 1))
marker = values[1] and marker_parse(values[1])
if values[1] and not marker then
    return redis.error_reply('LOCKD the key ' .. KEY .. ' is not in storage format ' .. STORAGE_FORMAT ..
        ': upgrade this lockd, or give it another namespace')
elseif marker and marker.buckets ~= header.buckets then
    return redis.error_reply('LOCKD the namespace was set up for ' .. marker.buckets .. ' buckets, not ' ..
        header.buckets .. ': it cannot be shared between a Cluster and a single server')
end

local last_clock, skew, last_sender = match(values[2] or '0 0 -', '^(%d+) (%-?%d+) (%S+)$')
last_clock = last_clock + 0
clock = math.max(last_clock + 1, header.clock + 1)
local session = session_parse(values[3])
sessions[member] = session

-- The first 12 digits tell two ids apart as well as all 40.
local function info_id(info, name)
    local _, last = find(info, name, 1, true)
    return last and match(sub(info, last + 1, last + 12), '^%w+') or '-'
end

local replication = call('INFO', 'replication')
local replid = info_id(replication, '\nmaster_replid:')
local same_server = marker and replid == marker.replid and
    (replid ~= '-' or info_id(call('INFO', 'server'), '\nrun_id:') == marker.run_id)

-- This write tests for maxmemory. Redis refuses only a script's first write, so when it is full, a delete of
-- nothing lets the later writes through.
local refusal, full = redis.pcall('HSET', KEY, 'clock', values[2] or '0 0 -'), false
if type(refusal) == 'table' then
    full = find(refusal.err, 'OOM', 1, true) ~= nil
    if not full then
        call('HSET', KEY, 'clock', values[2] or '0 0 -') -- raises it again, with its line
    end
    call('HDEL', KEY, '')
end

local MOVED, old_marker_key = '2 lockd has moved to the key that ends in :state', KEYS[2] or sub(KEY, 1, -6) .. 'marker'
local OLD_CHECK_PERIOD = 250000
local status, roster, missing, hints = {standing = STANDING_ADMITTED, full = flag(full)}, '', '', {}
local sweeping = false

-- In a routine batch only the session's stamp needs to change. The old format's marker is looked at each time that
-- the clock passes a multiple of OLD_CHECK_PERIOD.
local nothing_lost = same_server and not marker.in_roll_call and header.epoch == marker.epoch and
    last_clock >= header.seen and session and session.id == me and session.batch >= header.answered
local roster_current = nothing_lost and header.version == marker.version and marker.vouched == marker.version
local nothing_asked = roster_current and header.stage == STAGE_ROUTINE and header.proof_age == 0 and
    header.returned == 0 and session.lease == header.lease
local routine = nothing_asked and session.batch < header.number and clock < marker.upkeep_at and
    (clock - last_clock < OLD_CHECK_PERIOD and clock % OLD_CHECK_PERIOD > last_clock % OLD_CHECK_PERIOD or
        redis.pcall('GET', old_marker_key) == MOVED)
local keeps_to_import
if not routine then
--include roster.lua
--include old_format.lua
--include roll_call.lua
--include attend.lua
end
epoch = marker.epoch

local stamp, joined = format('%.0f', clock), status.standing > STANDING_OUTDATED and status.standing < STANDING_LEFT
local granting = status.standing == STANDING_ADMITTED and not full
if status.standing == STANDING_ADMITTED then
    pending.clock = format('%s %.0f %s', stamp, math.min(clock, header.clock) - header.wall, member)
else
    pending.clock = stamp .. ' ' .. skew .. ' ' .. last_sender
end

if joined then
    for serial = session.acknowledged + 1, math.min(header.hints, session.hinted) do
        pending[format('m:%s:%.0f', member, serial)], session.acknowledged = false, serial
    end
    for serial = session.acknowledged + 1, math.min(session.hinted, session.acknowledged + 128) do
        hints[#hints + 1] = get(format('m:%s:%.0f', member, serial)) or nil
    end
    status.acknowledged, status.previous = session.acknowledged, session.batch
    session.batch, session.stamp = header.number, clock
    session_put(session)
end

-- The short way: a name that only one host has to do with is one field. See record.lua.
local reply, rest = {0, roster, missing, hints, 0}, {}
if joined and op_count > 0 then
    local mine = '=' .. me .. marker.epoch_text .. ' '
    local prefix, mine_size, byte, writes = mine .. stamp .. ' ', #mine, string.byte, pending
    for i = 1, op_count do
        local kind, value, field = byte(kinds, i) - 48, values[i + 3], ARGV[FIRST_FIELD + i - 1]
        local op_text = ARGV[FIRST_FIELD + op_count + i - 1]
        local is_mine = value and sub(value, 1, mine_size) == mine
        if kind == OP_TAKE and not value and granting then
            writes[field] = prefix .. stamp .. sub(op_text, 2) -- the grant: the clock replaces the lease_id of 0
        elseif kind == OP_DROP and is_mine then
            writes[field] = false
        elseif kind == OP_UPDATE and is_mine then
            local described = not find(op_text, '\n', 1, true) and find(value, '\n', 1, true)
            writes[field] = prefix .. op_text .. (described and sub(value, described) or '')
        elseif kind == OP_UPDATE and marker.in_roll_call and (not value or sub(value, 1, #me + 1) == '=' .. me) then
            writes[field] = prefix .. op_text
        else
            rest[#rest + 1] = i
        end
    end
end

if #rest > 0 or sweeping or keeps_to_import then
--include hint.lua
--include record.lua
--include queue.lua
--include op.lua

    -- A script holds up everyone else, so what is too much for this one is left for the next.
    for _, i in ipairs(rest) do
        local field, op_text = ARGV[FIRST_FIELD + i - 1], ARGV[FIRST_FIELD + op_count + i - 1]
        local value = pending[field] == nil and values[i + 3] or pending[field]
        reply[#reply + 1] = i - 1
        reply[#reply + 1] = result_write(work < WORK_MAX and
            op_run(string.byte(kinds, i) - 48, sub(field, 3), value, op_text) or {verdict = VERDICT_REPEAT})
    end
    for _, kept in ipairs(keeps_to_import or {}) do
        keeps_restore(kept.name, kept.session, kept.hold, kept.description)
    end
    if sweeping then
--include sweep.lua
        flush()
        sweep_step()
    end
    status.publishing, reply[5] = hints_send(), abandoned
    orphans_note()
end

flush()
status.epoch, status.clock, status.cause, status.longest = epoch, clock, marker.cause, marker.longest
status.version, status.due_stamp, status.due_age = marker.version, marker.due_stamp, marker.due_age
status.hints = joined and session.hinted or 0
reply[1] = status_write(status)
return reply
