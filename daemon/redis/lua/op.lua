-- Makes a record agree with what one host says that it holds and wants. A part of sync.lua; needs queue.lua.

local FEW_HOLDERS = 4
local QUEUED_TRY_POLL = 5000 -- only the first in the queue is woken for a verdict

local function op_parse(op_text)
    local hold, after = hold_parse(op_text, 1)
    local want, gaps_from = want_read(op_text, after + 1)
    if want then
        want.gaps, after = match(op_text, '^([%d,]*)()', gaps_from)
    end
    return hold, want, sub(op_text, after, after) == '\n' and sub(op_text, after + 1)
end

local function hold_set(record, entry, hold, count)
    hold_remove(record, entry)
    entry.lease_id, entry.mode, entry.limit, entry.strict = hold.lease_id, hold.mode, hold.limit, hold.strict
    entry.stamp, entry.ttl, entry.keeps = clock, hold.ttl or 0, hold.keeps
    hold_add(record, entry, count or keeps_left(entry))
end

-- Writes the keeps of a session that has ended, in place of whatever is left of them.
local function keeps_restore(name, id, hold, description)
    local record = record_parse(name, get('n:' .. name))
    local entry = entry_of(record, id)
    want_remove(record, entry)
    entry.epoch, entry.description, hold.strict = 0, description or entry.description, 1
    hold_set(record, entry, hold)
    orphans_due = math.min(orphans_due, entry_due(entry))
    record_save(record)
end

-- Two live leases conflict only after `break --now`. Then the later one is right. Returns false if this is not.
local function conflict_resolve(record, hold)
    local holders = record.holders
    for index = 1, room(record, record.count, hold) > 0 and 0 or ids_count(holders) do
        local other = entry_of(record, ids_at(holders, index))
        local conflicts = hold.mode == MODE_EXCLUSIVE or other.mode ~= hold.mode or other.limit ~= hold.limit
        if other.id ~= me and conflicts and entry_is_live(other) then
            if other.lease_id > hold.lease_id then
                return false
            end
            hint(other.id, record.name, {kind = HINT_BREAK, lease_id = other.lease_id, urgent = 1})
            hold_remove(record, other)
        end
    end
    return true
end

local function want_set(record, entry, want)
    local old = entry.want
    if want then
        -- Each operation's delay makes the arrival look later, so the first estimate is the best.
        want.arrival = old and old.waiter_id == want.waiter_id and old.arrival or
            want.age < CLOCK_NOISE and clock or math.max(clock - want.age, 1)
        want.next_kind, want.recheck_at = want.next_kind > 0 and want.arrival + want.next_kind or 0, NEVER
    end
    if want and old and old.arrival == want.arrival then
        record.wanted, entry.want = record.wanted - math.max(old.count, 1) + want.count, want
    elseif want or old then
        want_remove(record, entry)
        if want then
            want_add(record, entry, want)
        end
    end
end

-- The verdict on a want that was not granted. The lease of this host itself is known to be in use.
local function verdict_of(record, entry, want, first)
    local strict = record.count - record.lazy + (1 - entry.strict) * entry.count
    if strict > 0 and other_limit(record, want) then
        return VERDICT_CONFLICT
    end
    local free = room(record, strict, want)
    local ahead = first and first ~= entry and first.want
    if ahead and (want.mode == MODE_EXCLUSIVE or ahead.mode ~= want.mode or ahead.limit ~= want.limit or
            ahead.count == 0 or record.wanted - want.count >= free) then
        return VERDICT_BLOCKED
    end
    return free > 0 and record.lazy > 0 and VERDICT_RECALLING or VERDICT_BLOCKED
end

-- Their hosts have had time to answer the recall.
local function holders_presume_in_use(record)
    for index = 1, ids_count(record.holders) do
        local other = entry_of(record, ids_at(record.holders, index))
        other.changed, other.strict = other.changed or other.strict == 0, 1
    end
    record.lazy, record.changed = 0, true
end

local function peek(record, want)
    local strict = record.count - record.lazy
    local blocked = record.epoch == epoch and record.due > clock and room(record, strict, want) == 0 and
        not other_limit(record, want) and entry_is_live(entry_of(record, ids_at(record.holders, 1)))
    return {verdict = blocked and VERDICT_BLOCKED or VERDICT_NONE}
end

-- Sets the verdict, and when to ask again. A TRY that is refused leaves the queue.
local function want_judge(record, entry, want, overdue, result)
    result.verdict = verdict_of(record, entry, want, first_waiter(record))
    local is_first = ids_at(record.queue, 1) == me
    if overdue and want.proof_stamp < overdue.stamp then
        result.verdict, result.recheck = VERDICT_RECALLING, 1
    elseif overdue then
        result.recheck = math.max(ttl_proof_age(overdue) - want.proof_age, TOKEN_LEAD)
    elseif result.verdict == VERDICT_RECALLING and (want.no_wait == 1 or other_limit(record, want)) then
        result.recheck = is_first and RECALL_TIMEOUT or QUEUED_TRY_POLL
    elseif is_first and record.due < NEVER then
        result.recheck = math.max(record.due - clock, 1)
    end
    result.overdue = overdue and overdue.stamp
    want.recheck_at = result.recheck and result.verdict ~= VERDICT_RECALLING and clock + result.recheck or NEVER
    want.no_wait = result.verdict == VERDICT_RECALLING and want.no_wait or 0
    if result.verdict == VERDICT_CONFLICT or result.verdict == VERDICT_BLOCKED and want.can_wait == 0 then
        want_remove(record, entry)
    end
end

-- Returns the fields of a result.
local function op_run(kind, name, value, op_text)
    local hold, want, description = op_parse(op_text)
    if kind == OP_RESTORE then
        keeps_restore(name, description, hold)
        return {}
    end
    local record = record_parse(name, value)
    if kind == OP_PEEK then
        return peek(record, want)
    elseif kind == OP_TAKE then
        hold.count = 0 -- it was only for the short way in sync.lua
    end

    local entry, result = entry_of(record, me), {}
    if want and want.can_wait == 0 and entry.count == 0 and not entry.want and granting and
            peek(record, want).verdict == VERDICT_BLOCKED and hold.lease_id == 0 then
        return {verdict = VERDICT_BLOCKED}
    end
    -- Outside a roll call, a lease that Redis no longer has is lost.
    local recorded = entry.epoch == epoch and entry.lease_id == hold.lease_id and entry.count >= math.max(hold.count, 1)
    if hold.lease_id > 0 and not recorded and
            (not marker.in_roll_call or hold.count > 0 and not conflict_resolve(record, hold)) then
        result.taken, hold.count, hold.keeps = 1, 0, ''
    end
    record.sender, entry.epoch, entry.description = me, epoch, description or entry.description
    hold_set(record, entry, hold, hold.count)

    local overdue
    if not marker.in_roll_call and (want or record.queue ~= '') and record.count > 0 and (record.due <= clock or
            record.epoch ~= epoch or want and want.no_wait == 1 and ids_count(record.holders) <= FEW_HOLDERS) then
        overdue = holders_expire(record, want)
    end
    if want and want.recall_timed_out == 1 then
        holders_presume_in_use(record)
    end
    want_set(record, entry, (entry.want or not full) and want)

    local served, more = {}, false
    if granting then
        served, more = record_serve(record)
    end
    if want and not granting then
        result.verdict, want.no_wait = VERDICT_PAUSED, 0
    elseif want and not entry.granted and more then
        result.verdict, result.recheck = VERDICT_RECALLING, 1
    elseif want and not entry.granted then
        want_judge(record, entry, want, overdue, result)
    end
    local urgent = record_tell(record, served)

    result.granted, result.lease_id, result.queued = entry.granted, entry.lease_id, flag(entry.want)
    if entry.count > 0 then
        result.rival, result.urgent = rival_of(record, me), flag(urgent and entry.strict == 0)
    end
    record_save(record)
    return result
end
