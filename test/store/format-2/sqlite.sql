BEGIN TRANSACTION;
CREATE TABLE chat_conductors (
    platform TEXT NOT NULL, session_id TEXT NOT NULL, details TEXT NOT NULL, PRIMARY KEY (platform, session_id));
INSERT INTO "chat_conductors" VALUES('phone','84853b20-f093-476c-80a2-f2dd43bc7e5a','{"cursor":"1","turn":"phone:bot:alice:1","origin":{"bot":"bot","to":{"chat":"alice"},"replyTo":{"message":"1","sender":"owner"},"sessionId":"84853b20-f093-476c-80a2-f2dd43bc7e5a","isForOwners":false}}');
CREATE TABLE chat_cursors (
    platform TEXT NOT NULL, bot TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (platform, bot, name));
INSERT INTO "chat_cursors" VALUES('phone','bot','offset','2');
CREATE TABLE chat_inbox (
    platform TEXT NOT NULL, chat TEXT NOT NULL, id TEXT NOT NULL, bot TEXT NOT NULL, seq BIGINT NOT NULL,
    sender TEXT, session_id TEXT, reruns BIGINT NOT NULL DEFAULT 0, retires TEXT, done_at BIGINT, message TEXT, digest TEXT, edited_at BIGINT, edit TEXT,
    PRIMARY KEY (platform, chat, id, bot));
INSERT INTO "chat_inbox" VALUES('phone','alice','1','bot',1,'owner','84853b20-f093-476c-80a2-f2dd43bc7e5a',0,NULL,1799088705775,NULL,'ahYile3BD-4Ge8eYuMap_4',NULL,NULL);
INSERT INTO "chat_inbox" VALUES('phone','bob','2','bot',2,'owner',NULL,0,NULL,1799088705094,NULL,'TfGjLNaAhNhYkYdv9sv0_Z',NULL,NULL);
CREATE TABLE chat_outbox (
    platform TEXT NOT NULL, name TEXT NOT NULL, part BIGINT NOT NULL, chat TEXT NOT NULL, seq BIGINT NOT NULL,
    state TEXT NOT NULL, replaces TEXT, session_id TEXT, message_id TEXT, in_flight BIGINT NOT NULL DEFAULT 0,
    uncertain BIGINT NOT NULL DEFAULT 0, error TEXT, ended_at BIGINT, letter TEXT, put_at BIGINT,
    PRIMARY KEY (platform, name, part));
INSERT INTO "chat_outbox" VALUES('phone','answer:bot:bob:2',0,'bob',3,'delivered',NULL,NULL,'post-1',0,0,NULL,1799088705345,NULL,1799088705094);
INSERT INTO "chat_outbox" VALUES('phone','answer:bot:alice:1',0,'alice',4,'delivered','preview:bot:alice:1','84853b20-f093-476c-80a2-f2dd43bc7e5a','post-2',0,0,NULL,1799088706132,NULL,1799088705775);
INSERT INTO "chat_outbox" VALUES('phone','question:9e74a56b3cf2:0:0:owners',0,'bob',5,'delivered',NULL,'8b6759be-a4e8-4b57-a2ad-f058a8935d90','post-3',0,0,NULL,1799088706699,NULL,1799088706570);
INSERT INTO "chat_outbox" VALUES('phone','settled:9e74a56b3cf2:0:0:owners',0,'bob',6,'reserved','question:9e74a56b3cf2:0:0:owners','8b6759be-a4e8-4b57-a2ad-f058a8935d90',NULL,0,0,NULL,NULL,'{"kind":"text","text":"⌛ No longer asked: `Ship typed?`","editOnly":true}',1799088706570);
INSERT INTO "chat_outbox" VALUES('phone','notice:notify:workflow:failed:1799088700762:failed:',0,'notices',7,'delivered',NULL,NULL,'post-4',0,0,NULL,1799088708965,NULL,1799088708774);
CREATE TABLE chat_pauses (platform TEXT NOT NULL, chat TEXT NOT NULL, ends_at BIGINT NOT NULL, PRIMARY KEY (platform, chat));
CREATE TABLE chat_routes (
    platform TEXT NOT NULL, chat TEXT NOT NULL, thread TEXT NOT NULL, own TEXT, chosen TEXT, held TEXT,
    bot_turns BIGINT NOT NULL DEFAULT 0, opened_for TEXT, PRIMARY KEY (platform, chat, thread));
CREATE TABLE conversations (
    conversation TEXT NOT NULL, session_id TEXT NOT NULL, agent TEXT NOT NULL, cwd TEXT NOT NULL,
    PRIMARY KEY (conversation, session_id));
INSERT INTO "conversations" VALUES('747a018d-260e-4136-a3a6-a0f81cdc4b27','c5e767d1-5b0b-4da6-9cec-ba59354c43f1','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('aa4fcb8b-e67b-4795-b92c-78e8aa6f4981','e7c96864-84dd-412f-ad7d-89c6d0036508','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('4ce72f8f-c1d4-4290-9bfb-604837e4104b','aa5881f6-6276-4385-8bff-3f7e0950c7dd','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('51b6c5a7-b396-4d7e-b0bd-1a435806a6cd','454f1413-9107-40dc-ae3c-5c39e133ba03','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('2842c06b-a67d-4b03-9fcd-8103809ea78d','27723976-13d3-46ff-8bf0-3e656e4c20ec','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('d6b3bc37-3394-48da-a3a6-4d4270484943','4014bb37-3f89-4aec-a6bb-abad07b037c4','(workflow)','/tmp');
INSERT INTO "conversations" VALUES('1566ee87-f5fb-4ee4-a41d-98dd589027cd','f86e8cb6-c43a-4c9e-948b-87a4efbeb242','(workflow)','/tmp');
INSERT INTO "conversations" VALUES('7f5b0e95-eff7-4c3a-a8a6-b96b21dcec74','32147487-ede4-4e45-8403-13785779b29d','(workflow)','/tmp');
INSERT INTO "conversations" VALUES('9bc37522-b412-44da-9efb-6b4cd85bec38','84853b20-f093-476c-80a2-f2dd43bc7e5a','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('6add8f9e-9d2a-402b-b7f5-5931791d61b6','a2ce582a-d8a7-4a92-9b64-225379eaa1e3','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('769c050e-6959-49d4-8d75-694abf61ba7d','e0a880e1-7a9f-43f8-865a-5a2290d174ba','coder','/WORK_DIR');
INSERT INTO "conversations" VALUES('81e43037-d2e4-4ff1-a602-ade2c9a6f5e4','8b6759be-a4e8-4b57-a2ad-f058a8935d90','(workflow)','/tmp');
CREATE TABLE deposits (
    session_id TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, mode TEXT NOT NULL, accepted_at BIGINT NOT NULL,
    prompt TEXT NOT NULL, PRIMARY KEY (session_id, id));
CREATE TABLE leader (node TEXT NOT NULL, epoch BIGINT NOT NULL);
INSERT INTO "leader" VALUES('',0);
CREATE TABLE members (group_id TEXT NOT NULL, session_id TEXT NOT NULL, label TEXT, PRIMARY KEY (group_id, session_id));
INSERT INTO "members" VALUES('workflow:done:1799088700478','aa5881f6-6276-4385-8bff-3f7e0950c7dd',NULL);
INSERT INTO "members" VALUES('workflow:failed:1799088700762','454f1413-9107-40dc-ae3c-5c39e133ba03',NULL);
INSERT INTO "members" VALUES('workflow:nightly-20270104-185141-c51f68:1799088701786','27723976-13d3-46ff-8bf0-3e656e4c20ec',NULL);
INSERT INTO "members" VALUES('84853b20-f093-476c-80a2-f2dd43bc7e5a','a2ce582a-d8a7-4a92-9b64-225379eaa1e3','helper');
INSERT INTO "members" VALUES('workflow:ship-03b87c1f58:1799088705016','e0a880e1-7a9f-43f8-865a-5a2290d174ba',NULL);
CREATE TABLE nodes (
    id TEXT PRIMARY KEY, instance TEXT NOT NULL, epoch BIGINT NOT NULL, last_commit BIGINT NOT NULL,
    expires_at BIGINT NOT NULL);
CREATE TABLE notices (name TEXT PRIMARY KEY, sent_at BIGINT NOT NULL);
INSERT INTO "notices" VALUES('workflow:failed:1799088700762:failed:',1799088708958);
CREATE TABLE offers (session_id TEXT PRIMARY KEY, offers TEXT NOT NULL);
CREATE TABLE output (
    session_id TEXT NOT NULL, seq BIGINT NOT NULL, part BIGINT NOT NULL, events TEXT NOT NULL,
    PRIMARY KEY (session_id, seq, part));
INSERT INTO "output" VALUES('c5e767d1-5b0b-4da6-9cec-ba59354c43f1',1,1,'[{"type":"permission","title":"Deploy","kind":"execute","command":"deploy","id":"6ae77da9c239","canRemember":true},{"type":"answer","id":"6ae77da9c239","answer":"allowed","by":{"kind":"library"},"remember":true}]');
INSERT INTO "output" VALUES('c5e767d1-5b0b-4da6-9cec-ba59354c43f1',1,2,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo ask"}]');
INSERT INTO "output" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508',1,1,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo long and unwatched"}]');
INSERT INTO "output" VALUES('aa5881f6-6276-4385-8bff-3f7e0950c7dd',1,1,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo done"}]');
INSERT INTO "output" VALUES('454f1413-9107-40dc-ae3c-5c39e133ba03',1,1,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo failed"}]');
INSERT INTO "output" VALUES('27723976-13d3-46ff-8bf0-3e656e4c20ec',1,1,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo scheduled"}]');
INSERT INTO "output" VALUES('4014bb37-3f89-4aec-a6bb-abad07b037c4',1,1,'[{"type":"question","id":"4a7dacceb6a3","title":"Ship done?","message":"Ship done?","fields":[]}]');
INSERT INTO "output" VALUES('f86e8cb6-c43a-4c9e-948b-87a4efbeb242',1,1,'[{"type":"question","id":"f51ba57a1711","title":"Ship failed?","message":"Ship failed?","fields":[]}]');
INSERT INTO "output" VALUES('32147487-ede4-4e45-8403-13785779b29d',1,1,'[{"type":"question","id":"efd7aabd0a84","title":"Ship scheduled?","message":"Ship scheduled?","fields":[]}]');
INSERT INTO "output" VALUES('84853b20-f093-476c-80a2-f2dd43bc7e5a',1,1,'[{"type":"notice","code":"shared_directory","message":"desk is running in /WORK_DIR too, so the two may overwrite each other''s changes. A session that is started with --worktree has a checkout of its own."}]');
INSERT INTO "output" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508',1,2,'[{"type":"notice","code":"shared_directory","message":"boss is running in /WORK_DIR too, so the two may overwrite each other''s changes. A session that is started with --worktree has a checkout of its own."}]');
INSERT INTO "output" VALUES('a2ce582a-d8a7-4a92-9b64-225379eaa1e3',1,1,'[{"type":"notice","code":"shared_directory","message":"desk is running in /WORK_DIR too, so the two may overwrite each other''s changes. A session that is started with --worktree has a checkout of its own."},{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo long task"}]');
INSERT INTO "output" VALUES('e0a880e1-7a9f-43f8-865a-5a2290d174ba',1,1,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo typed"}]');
INSERT INTO "output" VALUES('84853b20-f093-476c-80a2-f2dd43bc7e5a',1,2,'[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo conduct"}]');
INSERT INTO "output" VALUES('8b6759be-a4e8-4b57-a2ad-f058a8935d90',1,1,'[{"type":"question","id":"9e74a56b3cf2","title":"Ship typed?","message":"Ship typed?","fields":[]}]');
INSERT INTO "output" VALUES('4014bb37-3f89-4aec-a6bb-abad07b037c4',1,2,'[{"type":"answer","id":"4a7dacceb6a3","answer":"answered","by":{"kind":"library"},"values":{}}]');
INSERT INTO "output" VALUES('4014bb37-3f89-4aec-a6bb-abad07b037c4',1,3,'[{"type":"text","text":"The question was answered."}]');
INSERT INTO "output" VALUES('f86e8cb6-c43a-4c9e-948b-87a4efbeb242',1,2,'[{"type":"answer","id":"f51ba57a1711","answer":"denied","by":{"kind":"library"}}]');
INSERT INTO "output" VALUES('f86e8cb6-c43a-4c9e-948b-87a4efbeb242',1,3,'[{"type":"text","text":"The question was denied."}]');
CREATE TABLE schedule_runs (
    schedule TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, aging_since BIGINT, record TEXT NOT NULL,
    PRIMARY KEY (schedule, id));
INSERT INTO "schedule_runs" VALUES('nightly','run-1',1799088701005,NULL,'{"schedule":"nightly","id":"run-1","seq":1799088701005,"state":"running","dueAt":1799088701005,"manual":true,"startedAt":1799088701049,"turn":"schedule:nightly:20270104-185141-c51f68","target":"workflow","workflowRun":"nightly-20270104-185141-c51f68"}');
CREATE TABLE schedules (name TEXT PRIMARY KEY, declared BIGINT NOT NULL, definition TEXT NOT NULL, standing TEXT NOT NULL);
INSERT INTO "schedules" VALUES('nightly',1,'{"at":"2200-01-01T00:00:00Z","prompt":"scheduled","cwd":"/WORK_DIR","workflow":"ship","missed":"latest","grace":60000,"overlap":"skip","deadline":86400000,"slowDown":300000,"pauseAfter":5,"hookTimeout":30000}','{"failures":0,"timezone":"UTC","since":1799088696692,"cursor":-9007199254740991,"nextAt":7258118400000}');
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, agent TEXT NOT NULL, cwd TEXT NOT NULL, origin TEXT,
    conversation TEXT, details TEXT NOT NULL, queue TEXT NOT NULL, block TEXT, queue_at BIGINT NOT NULL, home TEXT, last_turn TEXT, last_outcome TEXT, last_at BIGINT, stopped_after TEXT);
INSERT INTO "sessions" VALUES('84853b20-f093-476c-80a2-f2dd43bc7e5a','boss','coder','/WORK_DIR','declared','9bc37522-b412-44da-9efb-6b4cd85bec38','{"overrides":{},"chosen":{},"given":{"delegate":true,"budget":{"tokens":1000}},"hasDelegated":true,"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','open',NULL,1799088696352,NULL,'phone:bot:alice:1','completed',1799088705688,NULL);
INSERT INTO "sessions" VALUES('c5e767d1-5b0b-4da6-9cec-ba59354c43f1','review','coder','/WORK_DIR','interactive','747a018d-260e-4136-a3a6-a0f81cdc4b27','{"overrides":{"model":"small"},"chosen":{},"remembered":[{"id":"6ae77da9c239","subject":"deploy","digest":"a5c461904b2f275911f3e9e6a15f6977193839e1b7c5a6a76adbf3552a9bf2ab"}],"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','open',NULL,1799088697792,NULL,'asked','completed',1799088698777,NULL);
INSERT INTO "sessions" VALUES('d74efecb-eedd-4c13-bcfd-46e2a5596546','branch','coder','/STATE_DIR/worktrees/branch-cddedc','interactive',NULL,'{"worktree":{"path":"/STATE_DIR/worktrees/branch-cddedc","branch":"holdfast/branch","source":"/WORK_DIR"},"overrides":{},"setup":"touch prepared","chosen":{}}','open',NULL,1799088699625,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "sessions" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508','desk','coder','/WORK_DIR','interactive','aa4fcb8b-e67b-4795-b92c-78e8aa6f4981','{"overrides":{},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','open',NULL,1799088699817,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "sessions" VALUES('aa5881f6-6276-4385-8bff-3f7e0950c7dd','done.author','coder','/WORK_DIR','workflow','4ce72f8f-c1d4-4290-9bfb-604837e4104b','{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:done:1799088700478","owner":"the run done","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','closed',NULL,1799088708624,NULL,'workflow:done:1','completed',1799088701930,NULL);
INSERT INTO "sessions" VALUES('454f1413-9107-40dc-ae3c-5c39e133ba03','failed.author','coder','/WORK_DIR','workflow','51b6c5a7-b396-4d7e-b0bd-1a435806a6cd','{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:failed:1799088700762","owner":"the run failed","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','closed',NULL,1799088708713,NULL,'workflow:failed:1','completed',1799088702444,NULL);
INSERT INTO "sessions" VALUES('27723976-13d3-46ff-8bf0-3e656e4c20ec','nightly-20270104-185141-c51f68.author','coder','/WORK_DIR','workflow','2842c06b-a67d-4b03-9fcd-8103809ea78d','{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:nightly-20270104-185141-c51f68:1799088701786","owner":"the run nightly-20270104-185141-c51f68","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','open',NULL,1799088702547,NULL,'workflow:nightly-20270104-185141-c51f68:1','completed',1799088703001,NULL);
INSERT INTO "sessions" VALUES('4014bb37-3f89-4aec-a6bb-abad07b037c4','done.question-2','(workflow)','/tmp','workflow','d6b3bc37-3394-48da-a3a6-4d4270484943','{"overrides":{},"chosen":{}}','closed',NULL,1799088708082,NULL,'workflow:done:2','completed',1799088707992,NULL);
INSERT INTO "sessions" VALUES('f86e8cb6-c43a-4c9e-948b-87a4efbeb242','failed.question-2','(workflow)','/tmp','workflow','1566ee87-f5fb-4ee4-a41d-98dd589027cd','{"overrides":{},"chosen":{}}','closed',NULL,1799088708381,NULL,'workflow:failed:2','completed',1799088708164,NULL);
INSERT INTO "sessions" VALUES('32147487-ede4-4e45-8403-13785779b29d','nightly-20270104-185141-c51f68.question-2','(workflow)','/tmp','workflow','7f5b0e95-eff7-4c3a-a8a6-b96b21dcec74','{"overrides":{},"chosen":{}}','open',NULL,1799088703568,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "sessions" VALUES('a2ce582a-d8a7-4a92-9b64-225379eaa1e3','boss.helper','coder','/WORK_DIR','delegated','6add8f9e-9d2a-402b-b7f5-5931791d61b6','{"label":"helper","ancestors":["84853b20-f093-476c-80a2-f2dd43bc7e5a"],"overrides":{},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','open',NULL,1799088705093,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "sessions" VALUES('e0a880e1-7a9f-43f8-865a-5a2290d174ba','ship-03b87c1f58.author','coder','/WORK_DIR','workflow','769c050e-6959-49d4-8d75-694abf61ba7d','{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:ship-03b87c1f58:1799088705016","owner":"the run ship-03b87c1f58","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}','open',NULL,1799088705094,NULL,'workflow:ship-03b87c1f58:1','completed',1799088705657,NULL);
INSERT INTO "sessions" VALUES('8b6759be-a4e8-4b57-a2ad-f058a8935d90','ship-03b87c1f58.question-2','(workflow)','/tmp','workflow','81e43037-d2e4-4ff1-a602-ade2c9a6f5e4','{"overrides":{},"chosen":{}}','open',NULL,1799088705978,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE store (format BIGINT NOT NULL, epoch BIGINT NOT NULL);
INSERT INTO "store" VALUES(2,1);
CREATE TABLE tasks (
    child_id TEXT NOT NULL, turn TEXT NOT NULL, parent_id TEXT NOT NULL, name TEXT NOT NULL, stop TEXT, report TEXT,
    PRIMARY KEY (child_id, turn));
INSERT INTO "tasks" VALUES('a2ce582a-d8a7-4a92-9b64-225379eaa1e3','task:first','84853b20-f093-476c-80a2-f2dd43bc7e5a','helper',NULL,NULL);
CREATE TABLE turns (
    session_id TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, mode TEXT NOT NULL,
    place BIGINT NOT NULL, stop TEXT, conversation TEXT, accepted_at BIGINT NOT NULL, ended_at BIGINT,
    verdict TEXT, prompt TEXT NOT NULL, reply TEXT, PRIMARY KEY (session_id, seq));
INSERT INTO "turns" VALUES('c5e767d1-5b0b-4da6-9cec-ba59354c43f1',1,'asked','ended','queue',2,NULL,'747a018d-260e-4136-a3a6-a0f81cdc4b27',1799088697996,1799088698777,'{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}','"ask"','"echo ask"');
INSERT INTO "turns" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508',1,'01a2e20a-fa2a-780b-881a-008952288b51','dispatched','queue',2,NULL,'aa4fcb8b-e67b-4795-b92c-78e8aa6f4981',1799088699974,NULL,NULL,'"long and unwatched"',NULL);
INSERT INTO "turns" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508',2,'queued','queued','queue',2,NULL,NULL,1799088700300,NULL,NULL,'"queued"',NULL);
INSERT INTO "turns" VALUES('aa5881f6-6276-4385-8bff-3f7e0950c7dd',1,'workflow:done:1','ended','queue',2,NULL,'4ce72f8f-c1d4-4290-9bfb-604837e4104b',1799088701522,1799088701930,'{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}','"done"','"echo done"');
INSERT INTO "turns" VALUES('454f1413-9107-40dc-ae3c-5c39e133ba03',1,'workflow:failed:1','ended','queue',2,NULL,'51b6c5a7-b396-4d7e-b0bd-1a435806a6cd',1799088701825,1799088702444,'{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}','"failed"','"echo failed"');
INSERT INTO "turns" VALUES('27723976-13d3-46ff-8bf0-3e656e4c20ec',1,'workflow:nightly-20270104-185141-c51f68:1','ended','queue',2,NULL,'2842c06b-a67d-4b03-9fcd-8103809ea78d',1799088702798,1799088703001,'{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}','"scheduled"','"echo scheduled"');
INSERT INTO "turns" VALUES('4014bb37-3f89-4aec-a6bb-abad07b037c4',1,'workflow:done:2','ended','queue',2,NULL,'d6b3bc37-3394-48da-a3a6-4d4270484943',1799088702958,1799088707992,'{"kind":"completed"}','"{\"message\":\"Ship done?\",\"fields\":[]}"','"The question was answered."');
INSERT INTO "turns" VALUES('f86e8cb6-c43a-4c9e-948b-87a4efbeb242',1,'workflow:failed:2','ended','queue',2,NULL,'1566ee87-f5fb-4ee4-a41d-98dd589027cd',1799088703306,1799088708164,'{"kind":"completed","refused":["Ship failed?"]}','"{\"message\":\"Ship failed?\",\"fields\":[]}"','"The question was denied."');
INSERT INTO "turns" VALUES('32147487-ede4-4e45-8403-13785779b29d',1,'workflow:nightly-20270104-185141-c51f68:2','dispatched','queue',2,NULL,'7f5b0e95-eff7-4c3a-a8a6-b96b21dcec74',1799088703616,NULL,NULL,'"{\"message\":\"Ship scheduled?\",\"fields\":[]}"',NULL);
INSERT INTO "turns" VALUES('84853b20-f093-476c-80a2-f2dd43bc7e5a',1,'phone:bot:alice:1','ended','queue',2,NULL,'9bc37522-b412-44da-9efb-6b4cd85bec38',1799088704780,1799088705688,'{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}','"conduct"','"echo conduct"');
INSERT INTO "turns" VALUES('a2ce582a-d8a7-4a92-9b64-225379eaa1e3',1,'task:first','dispatched','queue',2,NULL,'6add8f9e-9d2a-402b-b7f5-5931791d61b6',1799088705345,NULL,NULL,'"long task"',NULL);
INSERT INTO "turns" VALUES('e0a880e1-7a9f-43f8-865a-5a2290d174ba',1,'workflow:ship-03b87c1f58:1','ended','queue',2,NULL,'769c050e-6959-49d4-8d75-694abf61ba7d',1799088705346,1799088705657,'{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}','"typed"','"echo typed"');
INSERT INTO "turns" VALUES('8b6759be-a4e8-4b57-a2ad-f058a8935d90',1,'workflow:ship-03b87c1f58:2','dispatched','queue',2,NULL,'81e43037-d2e4-4ff1-a602-ade2c9a6f5e4',1799088706237,NULL,NULL,'"{\"message\":\"Ship typed?\",\"fields\":[]}"',NULL);
CREATE TABLE unwatched_turns (
    session_id TEXT NOT NULL, turn TEXT NOT NULL, marked_at BIGINT NOT NULL, is_away BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (session_id, turn));
INSERT INTO "unwatched_turns" VALUES('','',0,0);
INSERT INTO "unwatched_turns" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508','01a2e20a-fa2a-780b-881a-008952288b51',1799088699946,0);
INSERT INTO "unwatched_turns" VALUES('e7c96864-84dd-412f-ad7d-89c6d0036508','queued',1799088700270,0);
CREATE TABLE workflow_history (run TEXT NOT NULL, seq BIGINT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (run, seq));
INSERT INTO "workflow_history" VALUES('done',1,'{"seq":1,"at":1799088700506,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:done:1","kind":"prompt"}]}');
INSERT INTO "workflow_history" VALUES('failed',1,'{"seq":1,"at":1799088700809,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:failed:1","kind":"prompt"}]}');
INSERT INTO "workflow_history" VALUES('nightly-20270104-185141-c51f68',1,'{"seq":1,"at":1799088701824,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:nightly-20270104-185141-c51f68:1","kind":"prompt"}]}');
INSERT INTO "workflow_history" VALUES('done',2,'{"seq":2,"at":1799088702546,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:done:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:done:1","kind":"prompt","ending":"done","duration":1967}]}');
INSERT INTO "workflow_history" VALUES('failed',2,'{"seq":2,"at":1799088702765,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:failed:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:failed:1","kind":"prompt","ending":"done","duration":1939}]}');
INSERT INTO "workflow_history" VALUES('nightly-20270104-185141-c51f68',2,'{"seq":2,"at":1799088703515,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:nightly-20270104-185141-c51f68:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:nightly-20270104-185141-c51f68:1","kind":"prompt","ending":"done","duration":1679}]}');
INSERT INTO "workflow_history" VALUES('ship-03b87c1f58',1,'{"seq":1,"at":1799088705023,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:ship-03b87c1f58:1","kind":"prompt"}]}');
INSERT INTO "workflow_history" VALUES('ship-03b87c1f58',2,'{"seq":2,"at":1799088705920,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:ship-03b87c1f58:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:ship-03b87c1f58:1","kind":"prompt","ending":"done","duration":826}]}');
INSERT INTO "workflow_history" VALUES('done',3,'{"seq":3,"at":1799088708380,"state":"stopping","value":"done","event":"xstate.done.actor.0.(machine).asking","ended":[{"id":"0.(machine).asking","key":"workflow:done:2","kind":"question","ending":"done","duration":5882}]}');
INSERT INTO "workflow_history" VALUES('failed',3,'{"seq":3,"at":1799088708623,"state":"stopping","value":"asking","error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"}}');
INSERT INTO "workflow_history" VALUES('done',4,'{"seq":4,"at":1799088708714,"state":"done","value":"done"}');
INSERT INTO "workflow_history" VALUES('failed',4,'{"seq":4,"at":1799088708965,"state":"failed","value":"asking","error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"}}');
CREATE TABLE workflow_runs (
    id TEXT PRIMARY KEY, workflow TEXT NOT NULL, state TEXT NOT NULL, started_at BIGINT NOT NULL, ended_at BIGINT,
    input_digest TEXT NOT NULL, summary TEXT NOT NULL, record TEXT NOT NULL);
INSERT INTO "workflow_runs" VALUES('done','ship','done',1799088700478,1799088708714,'0d5e3d3caac8d8afd05692c4c777343ca46ffeec33fc1676e69898e7bd10eb2c','{"id":"done","workflow":"ship","state":"done","value":"done","startedAt":1799088700478,"updatedAt":1799088708714,"endedAt":1799088708714,"isWorking":false,"seq":4}','{"id":"done","workflow":"ship","cwd":"/WORK_DIR","state":"done","value":"done","startedAt":1799088700478,"updatedAt":1799088708714,"seq":4,"position":{"value":"done","context":"{\"task\":\"done\",\"work\":\"echo done\",\"by\":\"library\"}","history":{},"invokes":[],"delays":[]},"timers":[],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"aa5881f6-6276-4385-8bff-3f7e0950c7dd","options":{},"isReleased":true}],"countsFrom":1799088700478,"prompts":1,"transitions":3,"isWorking":false,"ending":"done","output":{"task":"done","work":"echo done","by":"library"},"endedAt":1799088708714}');
INSERT INTO "workflow_runs" VALUES('failed','ship','failed',1799088700762,1799088708965,'780b7cede4b6ca7120c5b61ca14ad8dd8ac04338700622da24be8d0c6282a209','{"id":"failed","workflow":"ship","state":"failed","value":"asking","error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"},"startedAt":1799088700762,"updatedAt":1799088708965,"endedAt":1799088708965,"isWorking":false,"seq":4}','{"id":"failed","workflow":"ship","cwd":"/WORK_DIR","state":"failed","value":"asking","startedAt":1799088700762,"updatedAt":1799088708965,"seq":4,"position":{"value":"asking","context":"{\"task\":\"failed\",\"work\":\"echo failed\"}","history":{},"invokes":["[\"(machine).asking\",\"0.(machine).asking\",\"question\"]"],"delays":["xstate.after.3600000.(machine).asking"]},"timers":[{"id":"xstate.after.3600000.(machine).asking","event":{"type":"xstate.after.3600000.(machine).asking"},"dueAt":1799092302701}],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"454f1413-9107-40dc-ae3c-5c39e133ba03","options":{},"isReleased":true}],"countsFrom":1799088700762,"prompts":1,"transitions":2,"isWorking":false,"error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"},"ending":"failed","endedAt":1799088708965}');
INSERT INTO "workflow_runs" VALUES('nightly-20270104-185141-c51f68','ship','running',1799088701786,NULL,'9f169b4f2a476e998b4e02aeecde0f7f90585a82e3168b7618a4cf9ff0b471d3','{"id":"nightly-20270104-185141-c51f68","workflow":"ship","state":"running","value":"asking","startedAt":1799088701786,"updatedAt":1799088703515,"isWorking":false,"seq":2}','{"id":"nightly-20270104-185141-c51f68","workflow":"ship","cwd":"/WORK_DIR","starter":{"kind":"schedule"},"state":"running","value":"asking","startedAt":1799088701786,"updatedAt":1799088703515,"seq":2,"position":{"value":"asking","context":"{\"task\":\"scheduled\",\"work\":\"echo scheduled\"}","history":{},"invokes":["[\"(machine).asking\",\"0.(machine).asking\",\"question\"]"],"delays":["xstate.after.3600000.(machine).asking"]},"timers":[{"id":"xstate.after.3600000.(machine).asking","event":{"type":"xstate.after.3600000.(machine).asking"},"dueAt":1799092303465}],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"27723976-13d3-46ff-8bf0-3e656e4c20ec","options":{}}],"countsFrom":1799088701786,"prompts":1,"transitions":2,"isWorking":false}');
INSERT INTO "workflow_runs" VALUES('ship-03b87c1f58','ship','running',1799088705016,NULL,'761456282edc965b1543435da61aecf075a9bdc30b7a2f867658e57ea9f179d7','{"id":"ship-03b87c1f58","workflow":"ship","state":"running","value":"asking","startedAt":1799088705016,"updatedAt":1799088705920,"isWorking":false,"seq":2}','{"id":"ship-03b87c1f58","workflow":"ship","cwd":"/WORK_DIR","starter":{"kind":"chat","chat":{"platform":"phone","chat":"bob"},"isForOwners":true},"state":"running","value":"asking","startedAt":1799088705016,"updatedAt":1799088705920,"seq":2,"position":{"value":"asking","context":"{\"task\":\"typed\",\"work\":\"echo typed\"}","history":{},"invokes":["[\"(machine).asking\",\"0.(machine).asking\",\"question\"]"],"delays":["xstate.after.3600000.(machine).asking"]},"timers":[{"id":"xstate.after.3600000.(machine).asking","event":{"type":"xstate.after.3600000.(machine).asking"},"dueAt":1799092305842}],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"e0a880e1-7a9f-43f8-865a-5a2290d174ba","options":{}}],"countsFrom":1799088705016,"prompts":1,"transitions":2,"isWorking":false}');
CREATE TABLE workflow_steps (run TEXT NOT NULL, serial BIGINT NOT NULL, step TEXT NOT NULL, PRIMARY KEY (run, serial));
INSERT INTO "workflow_steps" VALUES('failed',2,'{"id":"0.(machine).asking","src":"question","kind":"question","input":{"message":"Ship failed?"},"inputCode":"({context})=>({message:`Ship ${context.task}?`})","serial":2,"startedAt":1799088702701,"session":"f86e8cb6-c43a-4c9e-948b-87a4efbeb242","result":{"ending":"failed","error":{"kind":"denied","message":"The question was declined."}}}');
INSERT INTO "workflow_steps" VALUES('nightly-20270104-185141-c51f68',2,'{"id":"0.(machine).asking","src":"question","kind":"question","input":{"message":"Ship scheduled?"},"inputCode":"({context})=>({message:`Ship ${context.task}?`})","serial":2,"startedAt":1799088703465,"session":"32147487-ede4-4e45-8403-13785779b29d"}');
INSERT INTO "workflow_steps" VALUES('ship-03b87c1f58',2,'{"id":"0.(machine).asking","src":"question","kind":"question","input":{"message":"Ship typed?"},"inputCode":"({context})=>({message:`Ship ${context.task}?`})","serial":2,"startedAt":1799088705842,"session":"8b6759be-a4e8-4b57-a2ad-f058a8935d90"}');
CREATE TABLE workflow_unclosed (session_id TEXT PRIMARY KEY, run TEXT NOT NULL);
CREATE TABLE worktrees (session_id TEXT PRIMARY KEY, path TEXT NOT NULL);
INSERT INTO "worktrees" VALUES('d74efecb-eedd-4c13-bcfd-46e2a5596546','/STATE_DIR/worktrees/branch-cddedc');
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
CREATE INDEX chat_inbox_edited ON chat_inbox (platform) WHERE edit IS NOT NULL;
CREATE INDEX worktrees_path ON worktrees (path);
CREATE INDEX members_session ON members (session_id);
CREATE INDEX members_label ON members (group_id, label);
CREATE INDEX tasks_parent ON tasks (parent_id);
CREATE INDEX notices_aging ON notices (sent_at);
CREATE INDEX workflow_runs_order ON workflow_runs (started_at, id);
CREATE INDEX workflow_runs_aging ON workflow_runs (ended_at, id);
COMMIT;
