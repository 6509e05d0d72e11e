PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE store (format BIGINT NOT NULL, epoch BIGINT NOT NULL);
INSERT INTO store VALUES(1,1);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, agent TEXT NOT NULL, cwd TEXT NOT NULL, origin TEXT,
    conversation TEXT, details TEXT NOT NULL, queue TEXT NOT NULL, block TEXT, queue_at BIGINT NOT NULL, home TEXT);
INSERT INTO sessions VALUES('0bae8386-dd5d-4cf2-9532-ce76468616ce','ops','coder','/WORK_DIR','declared','124e57cd-d929-4267-9c4e-af620e161724','{"overrides":{},"given":{},"chosen":{}}','open',NULL,1798906309024,NULL);
INSERT INTO sessions VALUES('2a38740f-8ff1-4188-a8e3-1a99a8a20af8','review','coder','/WORK_DIR','interactive','5cfac2cb-1b11-4fb8-b38c-ac9d3f2f8f4a','{"overrides":{"access":"read-only","model":"small"},"chosen":{}}','open',NULL,1798906309063,NULL);
INSERT INTO sessions VALUES('34e509de-2408-4fee-bf1b-4eedbd547099','finished','coder','/WORK_DIR','interactive','4d671b60-bb40-4413-97cd-1ac520f021a8','{"overrides":{},"chosen":{}}','closed',NULL,1798906309121,NULL);
INSERT INTO sessions VALUES('0a861183-d9f1-43ee-b99f-7c92e8e2c232','held','coder','/WORK_DIR','interactive','cc64e9ba-2833-49c1-b9c7-d12161fcf9ff','{"overrides":{},"chosen":{}}','paused',NULL,1798906309844,NULL);
INSERT INTO sessions VALUES('00048bce-6701-4be4-a1ef-d2cd91f39df8','busy','coder','/WORK_DIR','interactive','8fb52946-085e-4faa-833f-50e1e6f5beaf','{"overrides":{},"chosen":{}}','open',NULL,1798906309847,NULL);
INSERT INTO sessions VALUES('ef439f02-cbdf-4cf5-9d67-71f9397c282c','nightly-20270102-161149-b46303','coder','/WORK_DIR','scheduled','dc1f2ea4-b85e-46ad-9bb4-998763f29872','{"overrides":{},"given":{"access":"read-only","allowCommands":[]},"chosen":{}}','closed',NULL,1798906309865,NULL);
INSERT INTO sessions VALUES('1055726b-a4d2-45c0-b72c-b9bb9577bb57','phone_alice','coder','/WORK_DIR','chat','cdcd8aed-e293-4d3d-8ccb-8947cb364db0','{"overrides":{},"chosen":{}}','open',NULL,1798906309888,NULL);
INSERT INTO sessions VALUES('db38c3e0-c655-4856-8765-efe50d150078','phone_bob','coder','/WORK_DIR','chat','b5ea037e-abbc-40de-ac24-69a43ab187b7','{"overrides":{},"chosen":{}}','open',NULL,1798906311293,NULL);
INSERT INTO sessions VALUES('4c4a17fb-dcc8-4634-ba26-5d4f0fe18355','phone_carol','coder','/WORK_DIR','chat',NULL,'{"overrides":{},"chosen":{}}','open',NULL,1798906312700,NULL);
CREATE TABLE conversations (
    conversation TEXT NOT NULL, session_id TEXT NOT NULL, agent TEXT NOT NULL, cwd TEXT NOT NULL,
    PRIMARY KEY (conversation, session_id));
INSERT INTO conversations VALUES('5cfac2cb-1b11-4fb8-b38c-ac9d3f2f8f4a','2a38740f-8ff1-4188-a8e3-1a99a8a20af8','coder','/WORK_DIR');
INSERT INTO conversations VALUES('124e57cd-d929-4267-9c4e-af620e161724','0bae8386-dd5d-4cf2-9532-ce76468616ce','coder','/WORK_DIR');
INSERT INTO conversations VALUES('4d671b60-bb40-4413-97cd-1ac520f021a8','34e509de-2408-4fee-bf1b-4eedbd547099','coder','/WORK_DIR');
INSERT INTO conversations VALUES('cc64e9ba-2833-49c1-b9c7-d12161fcf9ff','0a861183-d9f1-43ee-b99f-7c92e8e2c232','coder','/WORK_DIR');
INSERT INTO conversations VALUES('8fb52946-085e-4faa-833f-50e1e6f5beaf','00048bce-6701-4be4-a1ef-d2cd91f39df8','coder','/WORK_DIR');
INSERT INTO conversations VALUES('dc1f2ea4-b85e-46ad-9bb4-998763f29872','ef439f02-cbdf-4cf5-9d67-71f9397c282c','coder','/WORK_DIR');
INSERT INTO conversations VALUES('cdcd8aed-e293-4d3d-8ccb-8947cb364db0','1055726b-a4d2-45c0-b72c-b9bb9577bb57','coder','/WORK_DIR');
INSERT INTO conversations VALUES('b5ea037e-abbc-40de-ac24-69a43ab187b7','db38c3e0-c655-4856-8765-efe50d150078','coder','/WORK_DIR');
CREATE TABLE turns (
    session_id TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, mode TEXT NOT NULL,
    place BIGINT NOT NULL, stop TEXT, conversation TEXT, accepted_at BIGINT NOT NULL, ended_at BIGINT,
    verdict TEXT, prompt TEXT NOT NULL, reply TEXT, PRIMARY KEY (session_id, seq));
INSERT INTO turns VALUES('2a38740f-8ff1-4188-a8e3-1a99a8a20af8',1,'turn-1','ended','queue',2,NULL,'5cfac2cb-1b11-4fb8-b38c-ac9d3f2f8f4a',1798906309075,1798906309093,'{"kind":"completed"}','"first"','"echo first"');
INSERT INTO turns VALUES('2a38740f-8ff1-4188-a8e3-1a99a8a20af8',2,'turn-2','ended','queue',2,NULL,'5cfac2cb-1b11-4fb8-b38c-ac9d3f2f8f4a',1798906309096,1798906309098,'{"kind":"completed"}','"it''s\n“second” 🙂"','"echo it''s\n“second” 🙂"');
INSERT INTO turns VALUES('0bae8386-dd5d-4cf2-9532-ce76468616ce',1,'01a2d72b-e9ee-7366-a682-01351db3d779','ended','queue',2,NULL,'124e57cd-d929-4267-9c4e-af620e161724',1798906309102,1798906309110,'{"kind":"completed"}','"check the disks"','"echo check the disks"');
INSERT INTO turns VALUES('34e509de-2408-4fee-bf1b-4eedbd547099',1,'01a2d72b-e9fa-73ee-bee8-55cc057b8e65','ended','queue',2,NULL,'4d671b60-bb40-4413-97cd-1ac520f021a8',1798906309114,1798906309116,'{"kind":"completed"}','"last words"','"echo last words"');
INSERT INTO turns VALUES('0a861183-d9f1-43ee-b99f-7c92e8e2c232',1,'paused','queued','queue',0,NULL,NULL,1798906309135,NULL,NULL,'"long, then paused"',NULL);
INSERT INTO turns VALUES('0a861183-d9f1-43ee-b99f-7c92e8e2c232',2,'behind','queued','queue',2,NULL,NULL,1798906309140,NULL,NULL,'"behind the pause"',NULL);
INSERT INTO turns VALUES('00048bce-6701-4be4-a1ef-d2cd91f39df8',1,'killed','dispatched','queue',2,NULL,'8fb52946-085e-4faa-833f-50e1e6f5beaf',1798906309849,NULL,NULL,'"long, then killed"',NULL);
INSERT INTO turns VALUES('00048bce-6701-4be4-a1ef-d2cd91f39df8',2,'queued','queued','queue',2,NULL,NULL,1798906309851,NULL,NULL,'"queued"',NULL);
INSERT INTO turns VALUES('ef439f02-cbdf-4cf5-9d67-71f9397c282c',1,'schedule:nightly:20270102-161149-b46303','ended','queue',2,NULL,'dc1f2ea4-b85e-46ad-9bb4-998763f29872',1798906309862,1798906309865,'{"kind":"completed"}','"audit"','"echo audit"');
INSERT INTO turns VALUES('00048bce-6701-4be4-a1ef-d2cd91f39df8',3,'schedule:reminder:20270102-161149-5c0efe','queued','queue',2,NULL,NULL,1798906309888,NULL,NULL,'"remind"',NULL);
INSERT INTO turns VALUES('1055726b-a4d2-45c0-b72c-b9bb9577bb57',1,'phone:bot:alice:1','ended','queue',2,NULL,'cdcd8aed-e293-4d3d-8ccb-8947cb364db0',1798906309892,1798906309895,'{"kind":"completed"}','"hello"','"echo hello"');
INSERT INTO turns VALUES('1055726b-a4d2-45c0-b72c-b9bb9577bb57',2,'phone:bot:alice:2','ended','queue',2,NULL,'cdcd8aed-e293-4d3d-8ccb-8947cb364db0',1798906310588,1798906310590,'{"kind":"completed"}','"undelivered"','"echo undelivered"');
INSERT INTO turns VALUES('db38c3e0-c655-4856-8765-efe50d150078',1,'phone:bot:bob:3','dispatched','queue',2,NULL,'b5ea037e-abbc-40de-ac24-69a43ab187b7',1798906311296,NULL,NULL,'"long in chat"',NULL);
INSERT INTO turns VALUES('db38c3e0-c655-4856-8765-efe50d150078',2,'phone:bot:bob:4','queued','queue',2,NULL,NULL,1798906311997,NULL,NULL,'"waiting in chat"',NULL);
CREATE TABLE output (
    session_id TEXT NOT NULL, seq BIGINT NOT NULL, part BIGINT NOT NULL, events TEXT NOT NULL,
    PRIMARY KEY (session_id, seq, part));
INSERT INTO output VALUES('2a38740f-8ff1-4188-a8e3-1a99a8a20af8',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo first"}]');
INSERT INTO output VALUES('2a38740f-8ff1-4188-a8e3-1a99a8a20af8',2,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo it''s\n“second” 🙂"}]');
INSERT INTO output VALUES('0bae8386-dd5d-4cf2-9532-ce76468616ce',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo check the disks"}]');
INSERT INTO output VALUES('34e509de-2408-4fee-bf1b-4eedbd547099',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo last words"}]');
INSERT INTO output VALUES('0a861183-d9f1-43ee-b99f-7c92e8e2c232',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo long, then paused"}]');
INSERT INTO output VALUES('00048bce-6701-4be4-a1ef-d2cd91f39df8',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo long, then killed"}]');
INSERT INTO output VALUES('ef439f02-cbdf-4cf5-9d67-71f9397c282c',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo audit"}]');
INSERT INTO output VALUES('1055726b-a4d2-45c0-b72c-b9bb9577bb57',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo hello"}]');
INSERT INTO output VALUES('1055726b-a4d2-45c0-b72c-b9bb9577bb57',2,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo undelivered"}]');
INSERT INTO output VALUES('db38c3e0-c655-4856-8765-efe50d150078',1,1,'[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo long in chat"}]');
CREATE TABLE chat_cursors (
    platform TEXT NOT NULL, bot TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (platform, bot, name));
INSERT INTO chat_cursors VALUES('phone','bot','offset','6');
CREATE TABLE chat_routes (
    platform TEXT NOT NULL, chat TEXT NOT NULL, thread TEXT NOT NULL, own TEXT, chosen TEXT, held TEXT,
    bot_turns BIGINT NOT NULL DEFAULT 0, PRIMARY KEY (platform, chat, thread));
INSERT INTO chat_routes VALUES('phone','alice','','1055726b-a4d2-45c0-b72c-b9bb9577bb57',NULL,NULL,0);
INSERT INTO chat_routes VALUES('phone','bob','','db38c3e0-c655-4856-8765-efe50d150078',NULL,NULL,0);
INSERT INTO chat_routes VALUES('phone','carol','','4c4a17fb-dcc8-4634-ba26-5d4f0fe18355',NULL,NULL,0);
CREATE TABLE chat_pauses (platform TEXT NOT NULL, chat TEXT NOT NULL, ends_at BIGINT NOT NULL, PRIMARY KEY (platform, chat));
CREATE TABLE chat_inbox (
    platform TEXT NOT NULL, chat TEXT NOT NULL, id TEXT NOT NULL, bot TEXT NOT NULL, seq BIGINT NOT NULL,
    sender TEXT, session_id TEXT, reruns BIGINT NOT NULL DEFAULT 0, retires TEXT, done_at BIGINT, message TEXT,
    PRIMARY KEY (platform, chat, id, bot));
INSERT INTO chat_inbox VALUES('phone','alice','1','bot',1,'owner','1055726b-a4d2-45c0-b72c-b9bb9577bb57',0,NULL,1798906309896,NULL);
INSERT INTO chat_inbox VALUES('phone','alice','2','bot',3,'owner','1055726b-a4d2-45c0-b72c-b9bb9577bb57',0,NULL,1798906310593,NULL);
INSERT INTO chat_inbox VALUES('phone','bob','3','bot',5,'owner','db38c3e0-c655-4856-8765-efe50d150078',0,NULL,NULL,'{"chat":"bob","type":"message","id":"3","sender":{"id":"owner"},"text":"long in chat","direct":true,"attachments":[]}');
INSERT INTO chat_inbox VALUES('phone','bob','4','bot',6,'owner','db38c3e0-c655-4856-8765-efe50d150078',0,NULL,NULL,'{"chat":"bob","type":"message","id":"4","sender":{"id":"owner"},"text":"waiting in chat","direct":true,"attachments":[]}');
INSERT INTO chat_inbox VALUES('phone','carol','5','bot',7,'owner',NULL,0,NULL,NULL,'{"chat":"carol","type":"message","id":"5","sender":{"id":"owner"},"text":"with a file","direct":true,"attachments":[{"ref":"file-1","name":"notes.txt","mimeType":"text/plain"}]}');
INSERT INTO chat_inbox VALUES('phone','carol','6','bot',8,'owner',NULL,0,NULL,NULL,'{"chat":"carol","type":"message","id":"6","sender":{"id":"owner"},"text":"behind the file","direct":true,"attachments":[]}');
CREATE TABLE chat_outbox (
    platform TEXT NOT NULL, name TEXT NOT NULL, part BIGINT NOT NULL, chat TEXT NOT NULL, seq BIGINT NOT NULL,
    state TEXT NOT NULL, replaces TEXT, session_id TEXT, message_id TEXT, in_flight BIGINT NOT NULL DEFAULT 0,
    uncertain BIGINT NOT NULL DEFAULT 0, error TEXT, ended_at BIGINT, letter TEXT,
    PRIMARY KEY (platform, name, part));
INSERT INTO chat_outbox VALUES('phone','answer:bot:alice:1',0,'alice',2,'delivered','preview:bot:alice:1','1055726b-a4d2-45c0-b72c-b9bb9577bb57','post-1',0,0,NULL,1798906309901,NULL);
INSERT INTO chat_outbox VALUES('phone','answer:bot:alice:2',0,'alice',4,'pending','preview:bot:alice:2','1055726b-a4d2-45c0-b72c-b9bb9577bb57',NULL,0,0,'The platform is down.',NULL,'{"kind":"text","text":"echo undelivered","replyTo":{"message":"2","sender":"owner"}}');
INSERT INTO chat_outbox VALUES('phone','queued:bot:bob:4',0,'bob',9,'delivered',NULL,'db38c3e0-c655-4856-8765-efe50d150078','post-2',0,0,NULL,1798906313503,NULL);
CREATE TABLE schedules (name TEXT PRIMARY KEY, declared BIGINT NOT NULL, definition TEXT NOT NULL, standing TEXT NOT NULL);
INSERT INTO schedules VALUES('nightly',1,'{"access":"read-only","at":"2200-01-01T00:00:00Z","prompt":"audit","cwd":"/WORK_DIR","missed":"latest","grace":60000,"overlap":"skip","deadline":3600000,"slowDown":300000,"pauseAfter":5,"hookTimeout":30000}','{"timezone":"UTC","since":1798906309036,"cursor":-9007199254740991,"nextAt":7258118400000,"failures":0,"last":{"id":"run-1","outcome":"completed","endedAt":1798906309865}}');
INSERT INTO schedules VALUES('reminder',0,'{"every":3600000,"prompt":"remind","session":"busy","missed":"latest","grace":60000,"overlap":"skip","deadline":3600000,"slowDown":300000,"pauseAfter":5,"hookTimeout":30000}','{"timezone":"UTC","since":1798906309875,"cursor":1798906309875,"nextAt":1798909909875,"failures":0,"sessionId":"00048bce-6701-4be4-a1ef-d2cd91f39df8","paused":"by_hand"}');
CREATE TABLE schedule_runs (
    schedule TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, aging_since BIGINT, record TEXT NOT NULL,
    PRIMARY KEY (schedule, id));
INSERT INTO schedule_runs VALUES('nightly','run-1',1798906309853,1798906309865,'{"schedule":"nightly","id":"run-1","seq":1798906309853,"state":"ended","dueAt":1798906309853,"manual":true,"startedAt":1798906309855,"turn":"schedule:nightly:20270102-161149-b46303","target":"worker","session":"nightly-20270102-161149-b46303","sessionId":"ef439f02-cbdf-4cf5-9d67-71f9397c282c","outcome":"completed","output":"echo audit","endedAt":1798906309865,"conversation":"dc1f2ea4-b85e-46ad-9bb4-998763f29872","duration":10}');
INSERT INTO schedule_runs VALUES('reminder','run-2',1798906309879,NULL,'{"schedule":"reminder","id":"run-2","seq":1798906309879,"state":"running","dueAt":1798906309879,"manual":true,"startedAt":1798906309880,"turn":"schedule:reminder:20270102-161149-5c0efe","target":"session","session":"busy","sessionId":"00048bce-6701-4be4-a1ef-d2cd91f39df8"}');
CREATE TABLE nodes (
    id TEXT PRIMARY KEY, instance TEXT NOT NULL, epoch BIGINT NOT NULL, last_commit BIGINT NOT NULL,
    expires_at BIGINT NOT NULL);
CREATE TABLE leader (node TEXT NOT NULL, epoch BIGINT NOT NULL);
INSERT INTO leader VALUES('',0);
CREATE TABLE deposits (
    session_id TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, mode TEXT NOT NULL, accepted_at BIGINT NOT NULL,
    prompt TEXT NOT NULL, PRIMARY KEY (session_id, id));
CREATE UNIQUE INDEX sessions_open_name ON sessions (name) WHERE queue <> 'closed';
CREATE INDEX sessions_name ON sessions (name, id);
CREATE INDEX sessions_origin ON sessions (origin) WHERE queue <> 'closed';
CREATE INDEX sessions_closed ON sessions (queue_at) WHERE queue = 'closed';
CREATE INDEX sessions_open_queue ON sessions (queue, home) WHERE queue <> 'closed';
CREATE UNIQUE INDEX turns_id ON turns (id, session_id);
CREATE INDEX turns_unfinished ON turns (session_id) WHERE state IN ('queued', 'dispatched');
CREATE INDEX turns_aging ON turns (state, ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX chat_inbox_open ON chat_inbox (platform, seq) WHERE done_at IS NULL;
CREATE INDEX chat_inbox_aging ON chat_inbox (done_at) WHERE done_at IS NOT NULL;
CREATE INDEX chat_outbox_queue ON chat_outbox (platform, chat, seq, part) WHERE state = 'pending';
CREATE INDEX chat_outbox_reserved ON chat_outbox (platform, seq) WHERE state = 'reserved';
CREATE INDEX chat_outbox_replacing ON chat_outbox (platform, replaces, state) WHERE replaces IS NOT NULL;
CREATE INDEX chat_outbox_posted ON chat_outbox (platform, chat, message_id, ended_at) WHERE message_id IS NOT NULL;
CREATE INDEX chat_outbox_failed ON chat_outbox (platform, ended_at) WHERE state = 'failed';
CREATE INDEX chat_outbox_uncertain ON chat_outbox (platform) WHERE uncertain = 1;
CREATE INDEX chat_outbox_aging ON chat_outbox (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX schedule_runs_order ON schedule_runs (schedule, seq);
CREATE INDEX schedule_runs_aging ON schedule_runs (aging_since);
CREATE INDEX sessions_home ON sessions (home) WHERE queue <> 'closed' AND home IS NOT NULL;
COMMIT;
