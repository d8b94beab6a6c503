-- Hints. Each is published on its host's channel, and kept until a batch of that host acknowledges it; so one
-- that is lost comes with the answer to the next heartbeat.
--
--   m:MEMBER:SERIAL    SESSION HINT_FIELDS NAME

local WORK_MAX = 200 -- entries and hints in one script, each of which takes some 10 microseconds
local work, outbox = 0, {}

local function live_session(id)
    local s = session_of(sub(id, 1, MEMBER_LENGTH))
    return s and s.id == id and s
end

local function hint(id, name, news)
    local s = live_session(id)
    if s then
        s.hinted, work = s.hinted + 1, work + 1
        news.bucket, news.epoch, news.serial, news.batch, news.clock = header.bucket, epoch, s.hinted, s.batch, clock
        outbox[#outbox + 1] = {session = s, serial = s.hinted, text = id .. hint_write(news) .. ' ' .. name}
    end
end

-- A PUBLISH that is refused fails nothing.
local function hints_send()
    local publishing = PUBLISHING_UNTRIED
    for _, queued in ipairs(outbox) do
        local to = sub(queued.session.id, 1, MEMBER_LENGTH)
        pending[format('m:%s:%.0f', to, queued.serial)] = queued.text
        if queued.serial == queued.session.hinted then
            session_put(queued.session)
        end
        local refused = type(redis.pcall('PUBLISH', channel .. 'host:' .. to, queued.text)) == 'table'
        publishing = refused and PUBLISHING_REFUSED or PUBLISHING_ALLOWED
    end
    return publishing
end
