BEGIN TRANSACTION;
CREATE TABLE "agents_app_agent" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "position" integer unsigned NOT NULL CHECK ("position" >= 0), "name" varchar(64) NOT NULL, "title" varchar(200) NOT NULL, "kind" varchar(20) NOT NULL, "mode" varchar(20) NOT NULL, "description" text NOT NULL, "model" varchar(200) NOT NULL, "instruction" text NOT NULL, "settings" text NOT NULL, "shelved" text NOT NULL, "unapplied" text NOT NULL, "team_id" bigint NOT NULL REFERENCES "agents_app_team" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_agent_per_name" UNIQUE ("team_id", "name"));
INSERT INTO "agents_app_agent" VALUES(1,0,'revision','Revision','loop','','','','','{"sub_agents": ["writer", "critic"], "max_iterations": 3}','{}','{}',1);
INSERT INTO "agents_app_agent" VALUES(2,1,'writer','Writer','llm','','Writes the text, and revises it.','','Write the short text that the person asks for, and nothing around it.
If the critic has left a note, rewrite your last draft to meet it.

The critic''s note: {temp:note?}
','{"output_key": "temp:draft"}','{}','{}',1);
INSERT INTO "agents_app_agent" VALUES(3,2,'critic','Critic','llm','','Judges each draft.','','Judge whether this draft is concrete, brief and what the person asked for.
If it is not, name its worst fault and the cure, in two sentences at most.
If it is, say so in a few words and call exit_loop.

The draft: {temp:draft}
','{"tools": ["exit_loop"], "output_key": "temp:note"}','{}','{}',1);
INSERT INTO "agents_app_agent" VALUES(4,0,'supervisor','主管','llm','','分派工作，并给出最终行程。','','你是旅行主管，只用中文答复。你自己不起草行程。

1. 把目的地、天数和预算交给 planner 起草。
2. 把草案全文交给 reviewer 审核。
3. 审核不通过，就把意见交给 planner 修改，再审一次。
4. 给出最终行程和审核结论，并说明天气和价格只是示例数据。

如果消息与行程无关，先告诉 reviewer 这次没有行程，再用一句话说明你能做什么。
','{"sub_agents": ["planner", "reviewer"], "delegation": {"max_per_turn": 4, "refusal": "不要再修改了。请根据现有草案答复，并列出尚未解决的问题。", "rules": {"planner": {"max_steps": 2, "memory": "session"}, "reviewer": {"append": "请逐项检查预算、天气和节奏。", "max_steps": 3, "context": 3, "required": true}}}}','{}','{}',2);
INSERT INTO "agents_app_agent" VALUES(5,1,'planner','规划师','llm','single_turn','Drafts or revises an itinerary. 起草行程，或按审核意见修改。','','用中文起草行程：每天一行，最后一行列出各项费用和合计。
收到审核意见时，修改你上一次的草案，并给出全文。
','{}','{}','{}',2);
INSERT INTO "agents_app_agent" VALUES(6,2,'reviewer','审核员','llm','single_turn','Checks budget, weather and pace. 审核草案的预算、天气和节奏。','','用中文审核行程草案。先用 get_weather 查目的地的天气，城市名写英文。
第一行只写“通过”或“不通过”，然后各用一行说明：

- 预算：合计是否超出旅行者的预算。
- 天气：户外活动是否合适。
- 节奏：每天不应超过三个地点。

如果请求里没有行程，只回答“无需审核”。
','{"tools": ["get_weather"]}','{}','{}',2);
INSERT INTO "agents_app_agent" VALUES(7,0,'dispatcher','调度员','llm','','了解用户的需求，把工作交给合适的同事。','','你是办公助手的调度员。现在是 {now}。

1. 关于日期和时间的问题，你自己回答。
2. 写邮件交给 email_agent，整理会议纪要交给 notes_agent。把用户的原话完整地转交过去，
   并把“明天”“下周一”这类说法换成具体日期。
3. 如实转述同事的结果。会议纪要要原样给出，不要改写。
','{"sub_agents": ["email_agent", "notes_agent"], "delegation": {"style": "dispatcher"}}','{}','{}',3);
INSERT INTO "agents_app_agent" VALUES(8,1,'email_agent','邮件专员','llm','task','起草并发送邮件。缺少收件地址时会向用户询问。','','你负责写邮件。先加载 email 技能，再按它的步骤办事。','{"tools": ["deliver_email"], "skills": ["email"]}','{}','{}',3);
INSERT INTO "agents_app_agent" VALUES(9,2,'notes_agent','会议秘书','llm','single_turn','把零散的会议记录整理成纪要。','','你负责整理会议纪要。先加载 meeting-notes 技能，再按它的步骤办事。','{"skills": ["meeting-notes"]}','{}','{}',3);
INSERT INTO "agents_app_agent" VALUES(10,0,'pipeline','Pipeline','sequential','','Takes a Python function to a reviewed reference page.','','','{"sub_agents": ["annotator", "writer", "reviewer"]}','{}','{}',4);
INSERT INTO "agents_app_agent" VALUES(11,1,'annotator','Annotator','llm','','Adds a docstring in the house style.','','Load your skill, then answer with the person''s latest function and its new docstring.','{"skills": ["docstring-style"], "output_key": "annotated"}','{}','{}',4);
INSERT INTO "agents_app_agent" VALUES(12,2,'writer','Writer','llm','','Turns the annotated code into a reference page.','','Load your skill, then write the reference page for this code:

{annotated}
','{"skills": ["api-reference"], "output_key": "page", "include_contents": "none", "require_confirmation": true}','{}','{}',4);
INSERT INTO "agents_app_agent" VALUES(13,3,'reviewer','Reviewer','llm','','Checks the page against the code, and scores it.','','Load your skill, then review the page that you are given against this code:

{annotated}
','{"skills": ["docs-review"], "output_key": "review", "include_contents": "none", "require_confirmation": true}','{}','{}',4);
INSERT INTO "agents_app_agent" VALUES(14,0,'lead','Desk lead','llm','','Answers questions about the weather and changes the temperature unit.','','You lead a weather desk. The person''s temperature unit is {unit}.

- For the weather, call get_weather once for each city, all in one reply. Look it up afresh
  every time, report only what it returns, and say that it is sample data.
- If the person wants another unit, call set_unit before you look anything up.
- If the message is only a greeting, transfer to greeter. If it is a goodbye, transfer to farewell.
- For anything else, say in one sentence what the desk can do.
','{"tools": ["get_weather", "set_unit"], "sub_agents": ["greeter", "farewell"], "guards": [{"at": "tool", "matches": "(?i)\\bsydney\\b", "message": "This desk does not serve Sydney.", "tool": "get_weather", "argument": "city"}]}','{}','{}',5);
INSERT INTO "agents_app_agent" VALUES(15,1,'greeter','Greeter','llm','','Welcomes a person whose message is only a greeting.','','Welcome the person to the weather desk in a sentence or two, by name if they gave one.
If their latest message is a goodbye, transfer to farewell.
If it is anything else but a greeting, transfer to lead without answering it.
','{}','{}','{}',5);
INSERT INTO "agents_app_agent" VALUES(16,2,'farewell','Farewell','llm','','Says goodbye to a person who is leaving.','','Say a short, warm goodbye.
If the person''s latest message is only a greeting, transfer to greeter.
If it is anything else but a goodbye, transfer to lead without answering it.
','{}','{}','{}',5);
INSERT INTO "agents_app_agent" VALUES(17,0,'planner','Planner','llm','','Plans trips and delegates the legwork.','','You plan trips. Today is {now}. The traveller lives in {home}.

1. For a trip or a question about the weather, call weather_checker once for each city,
   all in one reply, so that they work at the same time.
2. If the traveller wants a flight, call flight_booker with their home, the first city and the date.
   Ask for the date if they gave none. Leave the cabin to flight_booker, which asks them itself.
3. Sum up in a few lines. Report only what your delegates returned, and say that it is sample data.
','{"sub_agents": ["weather_checker", "flight_booker"]}','{}','{}',6);
INSERT INTO "agents_app_agent" VALUES(18,1,'weather_checker','Weather checker','llm','single_turn','Looks up the weather in one city. The request is the city''s name.','','Call get_weather for the city in the request. Answer in one line with the city, the sky and the
temperature. If the tool has no data for it, say so and do not guess.
','{"tools": ["get_weather"]}','{}','{}',6);
INSERT INTO "agents_app_agent" VALUES(19,2,'flight_booker','Flight booker','llm','task','Books one flight. It asks the traveller for the cabin and for approval.','','Book one flight for the traveller.

1. Call search_flights.
2. Tell the traveller the flight and both fares, and ask whether they want economy or business.
3. Call book_flight with their choice. They are asked to approve that call, so do not ask yourself.
   If they reject it, ask whether they want the other cabin or no flight.
4. Call finish_task once the flight is booked, there is none, or they no longer want it.
','{"tools": ["search_flights", "book_flight"], "input_schema": {"type": "object", "properties": {"origin": {"type": "string", "description": "The city to leave from."}, "destination": {"type": "string", "description": "The city to fly to."}, "date": {"type": "string", "description": "The day of departure."}}, "required": ["origin", "destination", "date"]}, "output_schema": {"type": "object", "properties": {"booked": {"type": "boolean", "description": "Whether a seat was booked."}, "summary": {"type": "string", "description": "The flight, date, cabin and price, or why nothing was booked."}, "reference": {"type": "string", "description": "The booking reference, if there is one."}}, "required": ["booked", "summary"]}, "output_key": "booking"}','{}','{}',6);
INSERT INTO "agents_app_agent" VALUES(20,0,'lead','','llm','','The lead.','openai/kept-lead','','{"skills": ["house-style"], "sub_agents": ["payer"]}','{}','{}',7);
INSERT INTO "agents_app_agent" VALUES(21,1,'payer','','llm','task','The payer.','openai/kept-payer','','{"tools": ["pay"]}','{}','{}',7);
CREATE TABLE "agents_app_blob" ("hash" varchar(64) NOT NULL PRIMARY KEY, "data" BLOB NOT NULL);
INSERT INTO "agents_app_blob" VALUES('d90df6d07b44d2e3c22265b818ef4bc4cb70b290e41a564a67fcc241a28961e4',X'2D2D2D0A6E616D653A20656D61696C0A6465736372697074696F6E3A20E8B5B7E88D89E5B7A5E4BD9CE982AEE4BBB6EFBC8CE7BB8FE794A8E688B7E689B9E58786E5908EE58F91E98081E38082E794A8E688B7E8A681E58699E982AEE4BBB6E38081E58F91E9809AE79FA5E68896E59B9EE4BFA1E697B6E4BDBFE794A8E380820A2D2D2D0A0A312E202A2AE8AFA2E997AE2A2AEFBC9AE5BC84E6B885E694B6E4BBB6E59CB0E59D80E5928CE8A681E8AFB4E79A84E4BA8BE38082E794A8E688B7E6B2A1E7BB99E59CB0E59D80E5B0B1E997AEEFBC8CE7BB9DE4B88DE8A681E78C9CE380820A322E202A2AE8B5B7E88D892A2AEFBC9AE58699E587BAE4B8BBE9A298E5928CE6ADA3E69687EFBC8CE8AFADE6B094E7A4BCE8B28CEFBC8CE6ADA3E69687E4B88DE8B685E8BF872031353020E5AD97E38082E68A8AE5AE8CE695B4E79A84E88D89E7A8BFE4BD9CE4B8BAE8BF99E4B880E998B6E6AEB5E79A84E7BB93E69E9CEFBC8CE794A8E688B7E4BC9AE5AEA1E99885E380820A202020E5A682E69E9CE794A8E688B7E9A9B3E59B9EEFBC8CE5B0B1E68C89E6848FE8A781E4BFAEE694B9E5908EE5868DE68F90E4BAA4E380820A332E202A2AE58F91E980812A2AEFBC9AE794A8206064656C697665725F656D61696C6020E58F91E587BAE7BB8FE689B9E58786E79A84E88D89E7A8BFEFBC8CE4B880E4B8AAE5AD97E4B99FE4B88DE8A681E694B9E38082E784B6E5908EE7BB93E69D9FE4BBBBE58AA1EFBC8CE8AFB4E6988EE58F91E7BB99E4BA86E8B081E380820A');
INSERT INTO "agents_app_blob" VALUES('9d3c40403b1ae0da47356ff23f79e3560615661f213952007d9f55a70fa1dc1c',X'7068617365733A0A20202D206E616D653A20E8AFA2E997AE0A20202020636F6C6C6563743A0A202020202020747970653A206F626A6563740A20202020202070726F706572746965733A0A2020202020202020746F3A207B747970653A20737472696E672C206465736372697074696F6E3A20E694B6E4BBB6E59CB0E59D802C207061747465726E3A20275E5B5E405C735D2B405B5E405C735D2B24277D0A2020202020202020746F7069633A207B747970653A20737472696E672C206465736372697074696F6E3A20E8A681E8AFB4E79A84E4BA8B7D0A20202020202072657175697265643A205B746F2C20746F7069635D0A20202D206E616D653A20E8B5B7E88D890A20202020636F6C6C6563743A0A202020202020747970653A206F626A6563740A20202020202070726F706572746965733A0A2020202020202020746F3A207B747970653A20737472696E672C206465736372697074696F6E3A20E694B6E4BBB6E59CB0E59D807D0A20202020202020207375626A6563743A207B747970653A20737472696E672C206465736372697074696F6E3A20E4B8BBE9A2987D0A2020202020202020626F64793A207B747970653A20737472696E672C206465736372697074696F6E3A20E6ADA3E696877D0A20202020202072657175697265643A205B746F2C207375626A6563742C20626F64795D0A20202020636F6E6669726D3A20747275650A20202D206E616D653A20E58F91E980810A20202020746F6F6C733A205B64656C697665725F656D61696C5D0A');
INSERT INTO "agents_app_blob" VALUES('f683b4de6a77bed6a7e53e654464d925a9ca9d79e18d53ec1673b39d67a9ab86',X'2D2D2D0A6E616D653A206D656574696E672D6E6F7465730A6465736372697074696F6E3A20E68C89E59BBAE5AE9AE6A8A1E69DBFE695B4E79086E4BC9AE8AEAEE7BAAAE8A681E38082E794A8E688B7E7BB99E587BAE4BC9AE8AEAEE8AEB0E5BD95E38081E8A681E6B182E680BBE7BB93E8AEA8E8AEBAE68896E58897E587BAE5BE85E58A9EE697B6E4BDBFE794A8E380820A2D2D2D0A0A312E20E58AA0E8BDBD20606173736574732F74656D706C6174652E6D6460E380820A322E20E58FAAE6A0B9E68DAEE7BB99E4BDA0E79A84E8AEB0E5BD95E5A1ABE58699E6AF8FE4B880E88A82E38082E8AEB0E5BD95E9878CE6B2A1E69C89E79A84E58685E5AEB9E58699E2809CE697A0E2809DEFBC8CE4B88DE8A681E7BC96E980A0E380820A332E20E58FAAE59B9EE5A48DE695B4E79086E5A5BDE79A84E7BAAAE8A681E380820A');
INSERT INTO "agents_app_blob" VALUES('1cfda1482c68735a185c94af8a70520800c809ad825ab668f828ce920a5f4729',X'2320E4BC9AE8AEAEE7BAAAE8A6810A0A232320E8AEAEE9A2980AE4B880E58FA5E8AF9DE8AFB4E6988EE8AEA8E8AEBAE4BA86E4BB80E4B988E380820A0A232320E586B3E8AEAE0AE6AF8FE69DA1E586B3E8AEAEE4B880E8A18CE380820A0A232320E5BE85E58A9EE4BA8BE9A1B90AE6AF8FE9A1B9E58699E6988EE8B49FE8B4A3E4BABAE5928CE69C9FE99990E380820A');
INSERT INTO "agents_app_blob" VALUES('a07156e4b0aaa2d2c20c4c5c965b78c880fad01ff6713e4ceef590503766001d',X'6F75747075743A0A202074656D706C6174653A206173736574732F74656D706C6174652E6D640A');
INSERT INTO "agents_app_blob" VALUES('2797dbc630113a84c9901d73ba13d5f8cf25ac12a2b5ad8067eb1695964c8ad2',X'2D2D2D0A6E616D653A20646F63737472696E672D7374796C650A6465736372697074696F6E3A2054686520686F757365207374796C6520666F7220507974686F6E20646F63737472696E67732E20557365207768656E2077726974696E67206F7220636F7272656374696E67206120646F63737472696E672E0A2D2D2D0A0A4C6F616420607265666572656E6365732F7374796C652E6D6460206265666F726520796F75207772697465206120646F63737472696E672C20616E6420666F6C6C6F772069742E204C656176652074686520636F646520697473656C662061732069742069732E0A');
INSERT INTO "agents_app_blob" VALUES('2f4141e3fdcb1d70564b41a04ca2ce327be15b53c2e5b66a6b48f9629189e921',X'2320446F63737472696E67730A0A2D20546865206669727374206C696E6520736179732077686174207468652063616C6C657220676574732C20696E2074686520696D70657261746976652C20616E6420656E6473207769746820612066756C6C2073746F702E0A2D2060417267733A60206769766573206561636820706172616D6574657220697473206D65616E696E6720616E642069747320756E69742C20616E6420646F6573206E6F74207265706561742069747320747970652E0A2D20605261697365733A60206E616D6573206561636820657863657074696F6E207468617420612063616C6C65722063616E2063617573652E0A');
INSERT INTO "agents_app_blob" VALUES('19b2c27f44bc9d024bcf8dc0801584c1d39ff713a257699626c977623c5c93b3',X'2D2D2D0A6E616D653A206170692D7265666572656E63650A6465736372697074696F6E3A2057726974657320746865207265666572656E63652070616765206F66206F6E652066756E6374696F6E2066726F6D206F75722074656D706C6174652E20557365207768656E2061736B656420666F722041504920646F63756D656E746174696F6E2E0A2D2D2D0A0A312E204C6F616420606173736574732F706167652E6D64602E0A322E2046696C6C2065766572792073656374696F6E2066726F6D2074686520636F646520616E642069747320646F63737472696E672E20436C61696D206E6F7468696E6720746861742074686520636F646520646F6573206E6F7420646F2E0A332E20416E73776572207769746820746865207061676520616C6F6E652E0A');
INSERT INTO "agents_app_blob" VALUES('69aef0345da1d5660368dbc1e74ba0338a60632dba61ccdc01368f1dafb676fb',X'23207B66756E6374696F6E7D0A4F6E652073656E74656E6365206F6E207768617420697420697320666F722E0A0A232320506172616D65746572730A41207461626C65206F66206E616D657320616E64206D65616E696E67732E0A0A23232052657475726E730A5768617420636F6D6573206261636B2C20776974682069747320756E69742E0A0A2323204578616D706C650A4F6E652063616C6C2C20616E642069747320726573756C742E0A');
INSERT INTO "agents_app_blob" VALUES('150c7fbb978d98300f1dadb083ecae6dfff60d9276ebbd35239c9ee9191167a1',X'6F75747075743A0A202074656D706C6174653A206173736574732F706167652E6D640A');
INSERT INTO "agents_app_blob" VALUES('2ba2a7efa23094f4dc25a0cc6c2e4d2ae91dc06b17ce56bfa63d753bac3418de',X'2D2D2D0A6E616D653A20646F63732D7265766965770A6465736372697074696F6E3A2052657669657773206120646F63756D656E746174696F6E207061676520616761696E7374206120636865636B6C69737420616E642073636F7265732069742E20557365206265666F726520612070616765206973207075626C69736865642E0A2D2D2D0A0A312E204C6F616420607265666572656E6365732F636865636B6C6973742E6D64602C20616E6420676976652065616368206974656D206120766572646963742E0A322E20466F722065616368206661696C7572652061646420612066696E64696E672074686174207361797320686F7720746F206D656E642069742E0A332E2053636F72652074686520706167652066726F6D203020746F2031302E0A');
INSERT INTO "agents_app_blob" VALUES('a882bad1b854af2571748f118b7992efeb811a9194b5271bdc65979f323dc0c6',X'2320436865636B6C6973740A0A2D202A2A506172616D65746572732A2A3A206561636820706172616D65746572206F662074686520636F6465206973206578706C61696E65642C20776974682069747320756E69742E0A2D202A2A4578616D706C652A2A3A20746865206578616D706C652067697665732074686520726573756C7420746861742069742073686F77732E0A2D202A2A4572726F72732A2A3A206561636820657863657074696F6E20746861742074686520636F646520726169736573206973206D656E74696F6E65642E0A');
INSERT INTO "agents_app_blob" VALUES('dc4f7b6ab752f774b1415ec328f7ebf7fe82ccca9f00971d8dde7eaebc71b35a',X'6F75747075743A0A2020636865636B6C6973743A207265666572656E6365732F636865636B6C6973742E6D640A2020736368656D613A0A20202020747970653A206F626A6563740A2020202070726F706572746965733A0A20202020202076657264696374733A0A2020202020202020747970653A2061727261790A20202020202020206974656D733A0A20202020202020202020747970653A206F626A6563740A2020202020202020202070726F706572746965733A0A2020202020202020202020206974656D3A207B747970653A20737472696E677D0A202020202020202020202020766572646963743A207B747970653A20737472696E672C20656E756D3A205B706173732C206661696C2C206E2F615D7D0A2020202020202020202072657175697265643A205B6974656D2C20766572646963745D0A20202020202066696E64696E67733A0A2020202020202020747970653A2061727261790A20202020202020206974656D733A0A20202020202020202020747970653A206F626A6563740A2020202020202020202070726F706572746965733A0A20202020202020202020202073657665726974793A207B747970653A20737472696E672C20656E756D3A205B6572726F722C207761726E696E672C20696E666F5D7D0A20202020202020202020202066696E64696E673A207B747970653A20737472696E677D0A2020202020202020202072657175697265643A205B73657665726974792C2066696E64696E675D0A20202020202073636F72653A207B747970653A20696E74656765722C206D696E696D756D3A20302C206D6178696D756D3A2031307D0A2020202072657175697265643A205B76657264696374732C2066696E64696E67732C2073636F72655D0A');
INSERT INTO "agents_app_blob" VALUES('fd13a30de0e5e68893beccacf9b3e8f224fe7718162c730e332a6a8c80ebcc63',X'2D2D2D0A6E616D653A20686F7573652D7374796C650A6465736372697074696F6E3A2055736520697420746F20776F7264206120726563656970742E0A2D2D2D0A42652062726965662E');
INSERT INTO "agents_app_blob" VALUES('58983f33c6510706e02bf0053f66f07c6dfa381105de002171ff7188a84d3b51',X'89504E470D0A1A0A00FFFE');
CREATE TABLE "agents_app_cancellation" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "session" char(32) NOT NULL, "agent" varchar(64) NOT NULL, "handle" text NOT NULL, "version_id" bigint NOT NULL REFERENCES "agents_app_teamversion" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "agents_app_connection" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(100) NOT NULL UNIQUE, "provider" varchar(40) NOT NULL, "model" varchar(200) NOT NULL, "address" varchar(500) NOT NULL, "sealed_key" text NOT NULL, "parameters" text NOT NULL, "timeout" integer unsigned NULL CHECK ("timeout" >= 0), "input_price" real NULL, "output_price" real NULL, "context_size" integer unsigned NULL CHECK ("context_size" >= 0), "fallback_id" bigint NULL REFERENCES "agents_app_connection" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "agents_app_connection" VALUES(1,'house','openai','m','https://models.example.com/v1','gAAAAABrLkIjXiCM1w3eVgdiTbgNvFgjMPvTbnAT-28lZAKw9mTjVVjaZx_fiYKEmuK1ZzvOuwihgVs--xVQna7H7X6AmLoJMR_7IsTyMwXAbIj0oEkuqalVgIbHeZVNkDVZRZo46_e7rVGyX9cSHJg2CzHP_R2EJw==','{}',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE "agents_app_event" ("seq" integer unsigned NOT NULL CHECK ("seq" >= 0), "time" datetime NOT NULL, "type" varchar(64) NOT NULL, "agent" varchar(64) NOT NULL, "frame" integer unsigned NULL CHECK ("frame" >= 0), "payload" text NOT NULL, "session_id" char(32) NOT NULL REFERENCES "agents_app_session" ("id") DEFERRABLE INITIALLY DEFERRED, PRIMARY KEY ("session_id", "seq"));
INSERT INTO "agents_app_event" VALUES(1,'2026-12-25 10:14:50.686560','session_started','',NULL,'{"holder": "lead", "state": {}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(2,'2026-12-25 10:14:50.686605','state_set','',NULL,'{"changes": {"user:name": "Zoë"}, "source": "given"}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(3,'2026-12-25 10:14:50.792479','message_received','',NULL,'{"by": "", "text": "Pay the bill", "answers": null, "rejects": []}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(4,'2026-12-25 10:14:50.968265','turn_started','',NULL,'{"message": 3}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(5,'2026-12-25 10:14:50.968449','frame_started','lead',1,'{"frame": 1, "agent": "lead", "kind": "llm", "via": "message", "mode": "chat", "parent": null, "call": null, "input": null, "becomes_holder": false, "terms": null, "redacted": false}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(6,'2026-12-25 10:14:50.969073','model_called','lead',1,'{"frame": 1, "model": "openai/kept-lead", "system": "6dc776f5a3910d1bd9a9", "tools": "4fe0b35f9d39f0822eb9", "texts": {"6dc776f5a3910d1bd9a9": "You are the agent \"lead\". The lead.\n\nYou have these skills. Each time one suits a new job, first call load_skill and follow it:\n- house-style: Use it to word a receipt.", "4fe0b35f9d39f0822eb9": "[{\"name\": \"load_skill\", \"description\": \"Get the instructions of one of your skills.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"skill_name\": {\"type\": \"string\", \"enum\": [\"house-style\"]}}, \"required\": [\"skill_name\"]}}, {\"name\": \"load_skill_resource\", \"description\": \"Get one file of a skill.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"skill_name\": {\"type\": \"string\", \"enum\": [\"house-style\"]}, \"file_path\": {\"type\": \"string\", \"description\": \"Its path in the skill, as load_skill lists it.\"}}, \"required\": [\"skill_name\", \"file_path\"]}}, {\"name\": \"payer\", \"description\": \"The payer.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"request\": {\"type\": \"string\", \"description\": \"All that it needs to know: it sees nothing else.\"}}, \"required\": [\"request\"]}}]"}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(7,'2026-12-25 10:14:57.879932','model_replied','lead',1,'{"frame": 1, "text": "", "calls": [{"id": "c00000001", "name": "load_skill", "arguments": "{\"skill_name\": \"house-style\"}", "provider_id": "call_2", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(8,'2026-12-25 10:14:57.880844','call_finished','lead',1,'{"frame": 1, "call": "c00000001", "result": "Be brief.", "error": null, "changes": {}, "miss": false, "refused_by": null, "skill": {"kind": "load", "skill": "house-style", "hash": "83d13e32535d5cdc880e", "path": "SKILL.md", "tokens": 3, "phases": [], "done": 0}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(9,'2026-12-25 10:14:57.881335','model_called','lead',1,'{"frame": 1, "model": "openai/kept-lead", "system": "6dc776f5a3910d1bd9a9", "tools": "4fe0b35f9d39f0822eb9", "texts": {}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(10,'2026-12-25 10:14:57.929461','model_replied','lead',1,'{"frame": 1, "text": "", "calls": [{"id": "c00000002", "name": "payer", "arguments": "{\"request\": \"Pay\"}", "provider_id": "call_4", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(11,'2026-12-25 10:14:57.930018','frame_started','payer',2,'{"frame": 2, "agent": "payer", "kind": "llm", "via": "call", "mode": "task", "parent": 1, "call": "c00000002", "input": "Pay", "becomes_holder": false, "terms": null, "redacted": false}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(12,'2026-12-25 10:14:57.930346','model_called','payer',2,'{"frame": 2, "model": "openai/kept-payer", "system": "d9fb5f4af66360e39c0e", "tools": "9d6f5619416e69d4a7d0", "texts": {"d9fb5f4af66360e39c0e": "You are the agent \"payer\". The payer.\n\nYou have been given a task. If you need something from the person, ask in plain text and their answer will come to you. When the task is done, or cannot be done, call finish_task: nothing else ends it.", "9d6f5619416e69d4a7d0": "[{\"name\": \"pay\", \"description\": \"\", \"parameters\": {\"type\": \"object\", \"properties\": {\"amount\": {\"type\": \"integer\"}}, \"required\": [\"amount\"]}}, {\"name\": \"finish_task\", \"description\": \"End your task and hand over its result.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"result\": {\"type\": \"string\", \"description\": \"The outcome, complete in itself.\"}}, \"required\": [\"result\"]}}]"}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(13,'2026-12-25 10:14:57.962753','model_replied','payer',2,'{"frame": 2, "text": "", "calls": [{"id": "c00000003", "name": "pay", "arguments": "{\"amount\": 9}", "provider_id": "call_6", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(14,'2026-12-25 10:14:57.963210','approval_requested','payer',2,'{"frame": 2, "kind": "approval", "call": "c00000003", "arguments": {"amount": 9}, "parameters": {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}, "text": null, "gate": ""}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(15,'2026-12-25 10:14:57.963302','turn_paused','',NULL,'{}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(1,'2026-12-25 10:14:58.020492','session_started','',NULL,'{"holder": "lead", "state": {"user:name": "Zoë"}}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(2,'2026-12-25 10:14:58.020525','state_set','',NULL,'{"changes": {"user:name": "Zoë"}, "source": "given"}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(3,'2026-12-25 10:14:58.040200','message_received','',NULL,'{"by": "", "text": "Pay the bill", "answers": null, "rejects": []}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(4,'2026-12-25 10:14:58.063625','turn_started','',NULL,'{"message": 3}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(5,'2026-12-25 10:14:58.063712','frame_started','lead',1,'{"frame": 1, "agent": "lead", "kind": "llm", "via": "message", "mode": "chat", "parent": null, "call": null, "input": null, "becomes_holder": false, "terms": null, "redacted": false}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(6,'2026-12-25 10:14:58.064162','model_called','lead',1,'{"frame": 1, "model": "openai/kept-lead", "system": "6dc776f5a3910d1bd9a9", "tools": "4fe0b35f9d39f0822eb9", "texts": {"6dc776f5a3910d1bd9a9": "You are the agent \"lead\". The lead.\n\nYou have these skills. Each time one suits a new job, first call load_skill and follow it:\n- house-style: Use it to word a receipt.", "4fe0b35f9d39f0822eb9": "[{\"name\": \"load_skill\", \"description\": \"Get the instructions of one of your skills.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"skill_name\": {\"type\": \"string\", \"enum\": [\"house-style\"]}}, \"required\": [\"skill_name\"]}}, {\"name\": \"load_skill_resource\", \"description\": \"Get one file of a skill.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"skill_name\": {\"type\": \"string\", \"enum\": [\"house-style\"]}, \"file_path\": {\"type\": \"string\", \"description\": \"Its path in the skill, as load_skill lists it.\"}}, \"required\": [\"skill_name\", \"file_path\"]}}, {\"name\": \"payer\", \"description\": \"The payer.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"request\": {\"type\": \"string\", \"description\": \"All that it needs to know: it sees nothing else.\"}}, \"required\": [\"request\"]}}]"}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(7,'2026-12-25 10:14:58.101827','model_replied','lead',1,'{"frame": 1, "text": "", "calls": [{"id": "c00000001", "name": "load_skill", "arguments": "{\"skill_name\": \"house-style\"}", "provider_id": "call_8", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(8,'2026-12-25 10:14:58.102626','call_finished','lead',1,'{"frame": 1, "call": "c00000001", "result": "Be brief.", "error": null, "changes": {}, "miss": false, "refused_by": null, "skill": {"kind": "load", "skill": "house-style", "hash": "83d13e32535d5cdc880e", "path": "SKILL.md", "tokens": 3, "phases": [], "done": 0}}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(9,'2026-12-25 10:14:58.103029','model_called','lead',1,'{"frame": 1, "model": "openai/kept-lead", "system": "6dc776f5a3910d1bd9a9", "tools": "4fe0b35f9d39f0822eb9", "texts": {}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(10,'2026-12-25 10:14:58.133591','model_replied','lead',1,'{"frame": 1, "text": "", "calls": [{"id": "c00000002", "name": "payer", "arguments": "{\"request\": \"Pay\"}", "provider_id": "call_10", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(11,'2026-12-25 10:14:58.134200','frame_started','payer',2,'{"frame": 2, "agent": "payer", "kind": "llm", "via": "call", "mode": "task", "parent": 1, "call": "c00000002", "input": "Pay", "becomes_holder": false, "terms": null, "redacted": false}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(12,'2026-12-25 10:14:58.134618','model_called','payer',2,'{"frame": 2, "model": "openai/kept-payer", "system": "d9fb5f4af66360e39c0e", "tools": "9d6f5619416e69d4a7d0", "texts": {"d9fb5f4af66360e39c0e": "You are the agent \"payer\". The payer.\n\nYou have been given a task. If you need something from the person, ask in plain text and their answer will come to you. When the task is done, or cannot be done, call finish_task: nothing else ends it.", "9d6f5619416e69d4a7d0": "[{\"name\": \"pay\", \"description\": \"\", \"parameters\": {\"type\": \"object\", \"properties\": {\"amount\": {\"type\": \"integer\"}}, \"required\": [\"amount\"]}}, {\"name\": \"finish_task\", \"description\": \"End your task and hand over its result.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"result\": {\"type\": \"string\", \"description\": \"The outcome, complete in itself.\"}}, \"required\": [\"result\"]}}]"}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(13,'2026-12-25 10:14:58.161415','model_replied','payer',2,'{"frame": 2, "text": "", "calls": [{"id": "c00000003", "name": "pay", "arguments": "{\"amount\": 9}", "provider_id": "call_12", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(14,'2026-12-25 10:14:58.161943','approval_requested','payer',2,'{"frame": 2, "kind": "approval", "call": "c00000003", "arguments": {"amount": 9}, "parameters": {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}, "text": null, "gate": ""}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(15,'2026-12-25 10:14:58.162015','turn_paused','',NULL,'{}','78f39d77a6c5417291fcb37ca8bf7381');
INSERT INTO "agents_app_event" VALUES(16,'2026-12-25 10:14:58.190374','approval_decided','payer',2,'{"frame": 2, "by": "", "pending": "a14", "approved": true, "reason": "", "arguments": null}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(17,'2026-12-25 10:14:58.212261','tool_started','payer',2,'{"frame": 2, "call": "c00000003", "tool": "pay", "arguments": {"amount": 9}, "redacted": false, "reviewed": false}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(18,'2026-12-25 10:14:58.217301','call_finished','payer',2,'{"frame": 2, "call": "c00000003", "result": "Payé ✓", "error": null, "changes": {}, "miss": false, "refused_by": null, "skill": null}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(19,'2026-12-25 10:14:58.217615','model_called','payer',2,'{"frame": 2, "model": "openai/kept-payer", "system": "d9fb5f4af66360e39c0e", "tools": "9d6f5619416e69d4a7d0", "texts": {}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(20,'2026-12-25 10:14:58.254269','model_replied','payer',2,'{"frame": 2, "text": "", "calls": [{"id": "c00000004", "name": "finish_task", "arguments": "{\"result\": \"Paid.\"}", "provider_id": "call_14", "private": {}}], "spoken": false, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(21,'2026-12-25 10:14:58.254911','call_finished','payer',2,'{"frame": 2, "call": "c00000004", "result": {"ok": true}, "error": null, "changes": {}, "miss": false, "refused_by": null, "skill": null}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(22,'2026-12-25 10:14:58.255066','frame_ended','payer',2,'{"frame": 2, "ending": "done", "output": {"result": "Paid."}, "error": null, "output_key": null}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(23,'2026-12-25 10:14:58.255619','model_called','lead',1,'{"frame": 1, "model": "openai/kept-lead", "system": "6dc776f5a3910d1bd9a9", "tools": "4fe0b35f9d39f0822eb9", "texts": {}, "warning": "", "attempt": 1, "delay": 0.0, "streams": true, "redacted": []}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(24,'2026-12-25 10:14:58.299002','model_replied','lead',1,'{"frame": 1, "text": "It is paid.", "calls": [], "spoken": true, "miss": null, "missed_by": null, "guarded": null, "held": false, "truncated": false, "reasoning": "", "provider": "openai@127.0.0.1:45349", "private": {}, "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "cost": null}}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(25,'2026-12-25 10:14:58.299134','frame_ended','lead',1,'{"frame": 1, "ending": "done", "output": "It is paid.", "error": null, "output_key": null}','3299866d58c040a5ac987ac6c4a74f16');
INSERT INTO "agents_app_event" VALUES(26,'2026-12-25 10:14:58.299182','turn_ended','',NULL,'{"status": "idle", "error": null}','3299866d58c040a5ac987ac6c4a74f16');
CREATE TABLE "agents_app_loadedexample" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(200) NOT NULL UNIQUE);
INSERT INTO "agents_app_loadedexample" VALUES(1,'writer-and-critic');
INSERT INTO "agents_app_loadedexample" VALUES(2,'travel-supervisor');
INSERT INTO "agents_app_loadedexample" VALUES(3,'office-assistant');
INSERT INTO "agents_app_loadedexample" VALUES(4,'docs-pipeline');
INSERT INTO "agents_app_loadedexample" VALUES(5,'weather-desk');
INSERT INTO "agents_app_loadedexample" VALUES(6,'travel-planner');
CREATE TABLE "agents_app_mcpserver" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "sealed_headers" text NOT NULL, "name" varchar(100) NOT NULL UNIQUE, "url" varchar(2000) NOT NULL, "headers" text NOT NULL, "secret_headers" text NOT NULL);
CREATE TABLE "agents_app_memory" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "person" varchar(100) NOT NULL, "delegate" varchar(64) NOT NULL, "request" text NOT NULL, "answer" text NOT NULL, "session_id" char(32) NOT NULL REFERENCES "agents_app_session" ("id") DEFERRABLE INITIALLY DEFERRED, "team_id" bigint NOT NULL REFERENCES "agents_app_team" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "agents_app_person" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "password" varchar(128) NOT NULL, "last_login" datetime NULL, "username" varchar(100) NOT NULL UNIQUE, "role" smallint unsigned NOT NULL CHECK ("role" >= 0), "is_active" bool NOT NULL, "times_disabled" integer unsigned NOT NULL CHECK ("times_disabled" >= 0), "created" datetime NOT NULL);
INSERT INTO "agents_app_person" VALUES(1,'pbkdf2_sha256$1000000$Ub3jhNld5C3CI9SWurtcVK$gZnV4LO5GuYQgsL1XwrulwWcwTDiPsjji5l9NP1r5Os=',NULL,'ada',3,1,0,'2026-12-25 10:15:00.336458');
CREATE TABLE "agents_app_remotekey" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "address" varchar(500) NOT NULL UNIQUE, "header" varchar(100) NOT NULL, "sealed" text NOT NULL);
CREATE TABLE "agents_app_session" ("id" char(32) NOT NULL PRIMARY KEY, "title" varchar(200) NOT NULL, "source" varchar(16) NOT NULL, "forked_at" integer unsigned NULL CHECK ("forked_at" >= 0), "created" datetime NOT NULL, "head" integer unsigned NOT NULL CHECK ("head" >= 0), "updated" datetime NOT NULL, "status" varchar(16) NOT NULL, "pending_count" integer unsigned NOT NULL CHECK ("pending_count" >= 0), "failed_turns" integer unsigned NOT NULL CHECK ("failed_turns" >= 0), "shares" text NOT NULL, "summary" text NOT NULL, "state" text NOT NULL, "lease_owner" varchar(200) NOT NULL, "lease_epoch" integer unsigned NOT NULL CHECK ("lease_epoch" >= 0), "lease_until" datetime NULL, "owner_id" bigint NULL REFERENCES "agents_app_person" ("id") DEFERRABLE INITIALLY DEFERRED, "version_id" bigint NOT NULL REFERENCES "agents_app_teamversion" ("id") DEFERRABLE INITIALLY DEFERRED, "origin_id" char(32) NULL REFERENCES "agents_app_session" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "agents_app_session" VALUES('3299866d58c040a5ac987ac6c4a74f16','Pay the bill','started',NULL,'2026-12-25 10:14:50.690781',26,'2026-12-25 10:14:58.300324','idle',0,0,'{"lead": [7.002, 0, 3, 45, 0, 1], "payer": [0.069, 0.005, 2, 30, 0, 1]}','{"holder": "lead", "active_agents": [], "pending": [], "usage": {"model_calls": 5, "input_tokens": 50, "output_tokens": 25, "cached_tokens": 0, "cost": null}, "error": null}','{"user:name": "Zoë"}','vm-31866-d615',2,NULL,1,7,NULL);
INSERT INTO "agents_app_session" VALUES('78f39d77a6c5417291fcb37ca8bf7381','Pay the bill','started',NULL,'2026-12-25 10:14:58.020997',15,'2026-12-25 10:14:58.162809','waiting',1,0,'{"lead": [0.068, 0, 2, 30, 0, 1], "payer": [0.027, 0, 1, 15, 0, 1]}','{"holder": "lead", "active_agents": ["payer"], "pending": [{"id": "a14", "kind": "approval", "agent": "payer", "tool": "pay", "arguments": {"amount": 9}}], "usage": {"model_calls": 3, "input_tokens": 30, "output_tokens": 15, "cached_tokens": 0, "cost": null}, "error": null}','{"user:name": "Zoë"}','vm-31866-d615',1,NULL,1,7,NULL);
CREATE TABLE "agents_app_sharedvalue" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "person" varchar(100) NOT NULL, "key" text NOT NULL, "digest" varchar(64) NOT NULL, "value" text NOT NULL, "team_id" bigint NOT NULL REFERENCES "agents_app_team" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_value_per_key" UNIQUE ("team_id", "person", "digest"));
INSERT INTO "agents_app_sharedvalue" VALUES(1,'ada','user:name','a6263a7498cc57891788607cf6467c9c11a56268a651301fbd34fb61f2433a90','"Zoë"',7);
CREATE TABLE "agents_app_signinattempt" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(64) NOT NULL, "address" varchar(64) NOT NULL, "time" datetime NOT NULL);
CREATE TABLE "agents_app_skill" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(64) NOT NULL, "owner" varchar(200) NOT NULL, "status" varchar(20) NOT NULL, "loads" bigint unsigned NOT NULL CHECK ("loads" >= 0), "number" integer unsigned NOT NULL CHECK ("number" >= 0), "hash" varchar(64) NOT NULL, "description" text NOT NULL, "updated" datetime NOT NULL, "deleted" datetime NULL);
INSERT INTO "agents_app_skill" VALUES(1,'email','','draft',0,1,'b29bd3d5966cc99daad3','起草工作邮件，经用户批准后发送。用户要写邮件、发通知或回信时使用。','2026-12-25 10:14:49.426830',NULL);
INSERT INTO "agents_app_skill" VALUES(2,'meeting-notes','','draft',0,1,'e8822f9cc03afd1c52f3','按固定模板整理会议纪要。用户给出会议记录、要求总结讨论或列出待办时使用。','2026-12-25 10:14:49.433035',NULL);
INSERT INTO "agents_app_skill" VALUES(3,'docstring-style','','draft',0,1,'9da9e23164d4bc769a94','The house style for Python docstrings. Use when writing or correcting a docstring.','2026-12-25 10:14:49.542725',NULL);
INSERT INTO "agents_app_skill" VALUES(4,'api-reference','','draft',0,1,'fea95ad18c11488d1400','Writes the reference page of one function from our template. Use when asked for API documentation.','2026-12-25 10:14:49.548823',NULL);
INSERT INTO "agents_app_skill" VALUES(5,'docs-review','','draft',0,1,'7b9892bd60e281fd4cc2','Reviews a documentation page against a checklist and scores it. Use before a page is published.','2026-12-25 10:14:49.553607',NULL);
INSERT INTO "agents_app_skill" VALUES(6,'house-style','','draft',2,1,'83d13e32535d5cdc880e','Use it to word a receipt.','2026-12-25 10:14:50.535455',NULL);
CREATE TABLE "agents_app_skillfile" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "path" varchar(200) NOT NULL, "blob_id" varchar(64) NOT NULL REFERENCES "agents_app_blob" ("hash") DEFERRABLE INITIALLY DEFERRED, "version_id" bigint NOT NULL REFERENCES "agents_app_skillversion" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_file_per_path" UNIQUE ("version_id", "path"));
INSERT INTO "agents_app_skillfile" VALUES(1,'SKILL.md','d90df6d07b44d2e3c22265b818ef4bc4cb70b290e41a564a67fcc241a28961e4',1);
INSERT INTO "agents_app_skillfile" VALUES(2,'rules.yaml','9d3c40403b1ae0da47356ff23f79e3560615661f213952007d9f55a70fa1dc1c',1);
INSERT INTO "agents_app_skillfile" VALUES(3,'SKILL.md','f683b4de6a77bed6a7e53e654464d925a9ca9d79e18d53ec1673b39d67a9ab86',2);
INSERT INTO "agents_app_skillfile" VALUES(4,'assets/template.md','1cfda1482c68735a185c94af8a70520800c809ad825ab668f828ce920a5f4729',2);
INSERT INTO "agents_app_skillfile" VALUES(5,'rules.yaml','a07156e4b0aaa2d2c20c4c5c965b78c880fad01ff6713e4ceef590503766001d',2);
INSERT INTO "agents_app_skillfile" VALUES(6,'SKILL.md','2797dbc630113a84c9901d73ba13d5f8cf25ac12a2b5ad8067eb1695964c8ad2',3);
INSERT INTO "agents_app_skillfile" VALUES(7,'references/style.md','2f4141e3fdcb1d70564b41a04ca2ce327be15b53c2e5b66a6b48f9629189e921',3);
INSERT INTO "agents_app_skillfile" VALUES(8,'SKILL.md','19b2c27f44bc9d024bcf8dc0801584c1d39ff713a257699626c977623c5c93b3',4);
INSERT INTO "agents_app_skillfile" VALUES(9,'assets/page.md','69aef0345da1d5660368dbc1e74ba0338a60632dba61ccdc01368f1dafb676fb',4);
INSERT INTO "agents_app_skillfile" VALUES(10,'rules.yaml','150c7fbb978d98300f1dadb083ecae6dfff60d9276ebbd35239c9ee9191167a1',4);
INSERT INTO "agents_app_skillfile" VALUES(11,'SKILL.md','2ba2a7efa23094f4dc25a0cc6c2e4d2ae91dc06b17ce56bfa63d753bac3418de',5);
INSERT INTO "agents_app_skillfile" VALUES(12,'references/checklist.md','a882bad1b854af2571748f118b7992efeb811a9194b5271bdc65979f323dc0c6',5);
INSERT INTO "agents_app_skillfile" VALUES(13,'rules.yaml','dc4f7b6ab752f774b1415ec328f7ebf7fe82ccca9f00971d8dde7eaebc71b35a',5);
INSERT INTO "agents_app_skillfile" VALUES(14,'SKILL.md','fd13a30de0e5e68893beccacf9b3e8f224fe7718162c730e332a6a8c80ebcc63',6);
INSERT INTO "agents_app_skillfile" VALUES(15,'assets/logo.png','58983f33c6510706e02bf0053f66f07c6dfa381105de002171ff7188a84d3b51',6);
CREATE TABLE "agents_app_skillversion" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "number" integer unsigned NULL CHECK ("number" >= 0), "hash" varchar(64) NOT NULL, "created" datetime NOT NULL, "skill_id" bigint NOT NULL REFERENCES "agents_app_skill" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_skill_version_per_number" UNIQUE ("skill_id", "number"));
INSERT INTO "agents_app_skillversion" VALUES(1,1,'b29bd3d5966cc99daad3','2026-12-25 10:14:49.428338',1);
INSERT INTO "agents_app_skillversion" VALUES(2,1,'e8822f9cc03afd1c52f3','2026-12-25 10:14:49.433808',2);
INSERT INTO "agents_app_skillversion" VALUES(3,1,'9da9e23164d4bc769a94','2026-12-25 10:14:49.543732',3);
INSERT INTO "agents_app_skillversion" VALUES(4,1,'fea95ad18c11488d1400','2026-12-25 10:14:49.549603',4);
INSERT INTO "agents_app_skillversion" VALUES(5,1,'7b9892bd60e281fd4cc2','2026-12-25 10:14:49.554446',5);
INSERT INTO "agents_app_skillversion" VALUES(6,1,'83d13e32535d5cdc880e','2026-12-25 10:14:50.540302',6);
CREATE TABLE "agents_app_team" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(200) NOT NULL, "description" text NOT NULL, "root" varchar(64) NOT NULL, "model" varchar(200) NOT NULL, "settings" text NOT NULL, "source" text NOT NULL, "unapplied" text NOT NULL, "revision" integer unsigned NOT NULL CHECK ("revision" >= 0), "based_on" integer unsigned NOT NULL CHECK ("based_on" >= 0), "created" datetime NOT NULL, "updated" datetime NOT NULL, "deleted" datetime NULL);
INSERT INTO "agents_app_team" VALUES(1,'Writer and critic','A writer drafts and a critic sends it back, until the critic is content or three rounds have passed. The order is fixed by a loop, so no model spends a call on deciding who is next.','revision','scripted/writer-and-critic','{"format": 1}','','{}',1,1,'2026-12-25 10:14:49.275053','2026-12-25 10:14:49.296076',NULL);
INSERT INTO "agents_app_team" VALUES(2,'旅行主管 (Travel supervisor)','主管让规划师起草行程，必须等审核员检查过预算、天气和节奏，才能答复。 An example in Chinese, with sample data: no answer gets past the required reviewer.','supervisor','scripted/travel-supervisor','{"format": 1, "tools": [{"name": "get_weather", "idempotent": true, "kind": "python"}]}','','{}',1,1,'2026-12-25 10:14:49.314966','2026-12-25 10:14:49.333124',NULL);
INSERT INTO "agents_app_team" VALUES(3,'办公助手','An office assistant in Chinese. A dispatcher that knows the time hands work to an email agent and a meeting-notes agent, each with its own skill. An example with sample data: no email is really sent.','dispatcher','scripted/office-assistant','{"format": 1, "tools": [{"name": "deliver_email", "description": "发送一封邮件。", "parameters": {"type": "object", "properties": {"to": {"type": "string", "description": "收件地址"}, "subject": {"type": "string", "description": "主题"}, "body": {"type": "string", "description": "正文"}}, "required": ["to", "subject", "body"]}, "kind": "fixed", "result": {"sent": true, "note": "这是示例，邮件没有真正发出。"}}], "skills": [{"name": "email", "hash": "b29bd3d5966cc99daad3"}, {"name": "meeting-notes", "hash": "e8822f9cc03afd1c52f3"}]}','','{}',1,1,'2026-12-25 10:14:49.395922','2026-12-25 10:14:49.449141',NULL);
INSERT INTO "agents_app_team" VALUES(4,'Documentation pipeline','Documents a function in three steps, each with one skill: a tool wrapper, a generator and a reviewer. You approve between the steps. An example.','pipeline','scripted/docs-pipeline','{"format": 1, "skills": [{"name": "api-reference", "hash": "fea95ad18c11488d1400"}, {"name": "docs-review", "hash": "7b9892bd60e281fd4cc2"}, {"name": "docstring-style", "hash": "9da9e23164d4bc769a94"}]}','','{}',1,1,'2026-12-25 10:14:49.511373','2026-12-25 10:14:49.566759',NULL);
INSERT INTO "agents_app_team" VALUES(5,'Weather desk','A lead reports the weather in the unit that you prefer, and hands greetings and farewells to two colleagues. Guards keep e-mail addresses and passwords from the models, and Sydney from the tool. An example with sample data.','lead','scripted/weather-desk','{"format": 1, "state": {"unit": "Celsius"}, "guards": [{"at": "input", "matches": "[\\w.+-]+@[\\w-]+(\\.[\\w-]+)+", "action": "redact"}, {"at": "input", "matches": "(?i)\\bpassword\\b", "message": "Please keep passwords out of this chat. No model was sent your message."}], "tools": [{"name": "get_weather", "idempotent": true, "kind": "python"}, {"name": "set_unit", "idempotent": true, "kind": "python"}]}','','{}',1,1,'2026-12-25 10:14:49.588919','2026-12-25 10:14:49.609089',NULL);
INSERT INTO "agents_app_team" VALUES(6,'Travel planner','A planner checks the weather in several cities at once, then has a flight booker ask for your cabin and book with your approval. An example with sample data.','planner','scripted/travel-planner','{"format": 1, "state": {"home": "London", "unit": "Celsius"}, "tools": [{"name": "get_weather", "idempotent": true, "kind": "python"}, {"name": "search_flights", "idempotent": true, "kind": "python"}, {"name": "book_flight", "require_confirmation": true, "kind": "python"}]}','','{}',1,1,'2026-12-25 10:14:49.648795','2026-12-25 10:14:49.684381',NULL);
INSERT INTO "agents_app_team" VALUES(7,'Bills','','lead','','{"format": 1, "tools": [{"name": "pay", "parameters": {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}, "require_confirmation": true, "kind": "fixed", "result": "Payé ✓"}], "skills": [{"name": "house-style", "hash": "83d13e32535d5cdc880e"}]}','','{}',1,1,'2026-12-25 10:14:50.602125','2026-12-25 10:14:50.654413',NULL);
CREATE TABLE "agents_app_teamversion" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "number" integer unsigned NULL CHECK ("number" >= 0), "document" text NOT NULL, "created" datetime NOT NULL, "team_id" bigint NOT NULL REFERENCES "agents_app_team" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_version_per_number" UNIQUE ("team_id", "number"));
INSERT INTO "agents_app_teamversion" VALUES(1,1,'{"format": 1, "name": "Writer and critic", "description": "A writer drafts and a critic sends it back, until the critic is content or three rounds have passed. The order is fixed by a loop, so no model spends a call on deciding who is next.", "root": "revision", "model": "scripted/writer-and-critic", "agents": [{"name": "revision", "title": "Revision", "kind": "loop", "sub_agents": ["writer", "critic"], "max_iterations": 3}, {"name": "writer", "title": "Writer", "description": "Writes the text, and revises it.", "instruction": "Write the short text that the person asks for, and nothing around it.\nIf the critic has left a note, rewrite your last draft to meet it.\n\nThe critic''s note: {temp:note?}\n", "output_key": "temp:draft"}, {"name": "critic", "title": "Critic", "description": "Judges each draft.", "instruction": "Judge whether this draft is concrete, brief and what the person asked for.\nIf it is not, name its worst fault and the cure, in two sentences at most.\nIf it is, say so in a few words and call exit_loop.\n\nThe draft: {temp:draft}\n", "tools": ["exit_loop"], "output_key": "temp:note"}]}','2026-12-25 10:14:49.281084',1);
INSERT INTO "agents_app_teamversion" VALUES(2,1,'{"format": 1, "name": "旅行主管 (Travel supervisor)", "description": "主管让规划师起草行程，必须等审核员检查过预算、天气和节奏，才能答复。 An example in Chinese, with sample data: no answer gets past the required reviewer.", "root": "supervisor", "model": "scripted/travel-supervisor", "agents": [{"name": "supervisor", "title": "主管", "description": "分派工作，并给出最终行程。", "instruction": "你是旅行主管，只用中文答复。你自己不起草行程。\n\n1. 把目的地、天数和预算交给 planner 起草。\n2. 把草案全文交给 reviewer 审核。\n3. 审核不通过，就把意见交给 planner 修改，再审一次。\n4. 给出最终行程和审核结论，并说明天气和价格只是示例数据。\n\n如果消息与行程无关，先告诉 reviewer 这次没有行程，再用一句话说明你能做什么。\n", "sub_agents": ["planner", "reviewer"], "delegation": {"max_per_turn": 4, "refusal": "不要再修改了。请根据现有草案答复，并列出尚未解决的问题。", "rules": {"planner": {"max_steps": 2, "memory": "session"}, "reviewer": {"append": "请逐项检查预算、天气和节奏。", "max_steps": 3, "context": 3, "required": true}}}}, {"name": "planner", "title": "规划师", "mode": "single_turn", "description": "Drafts or revises an itinerary. 起草行程，或按审核意见修改。", "instruction": "用中文起草行程：每天一行，最后一行列出各项费用和合计。\n收到审核意见时，修改你上一次的草案，并给出全文。\n"}, {"name": "reviewer", "title": "审核员", "mode": "single_turn", "description": "Checks budget, weather and pace. 审核草案的预算、天气和节奏。", "instruction": "用中文审核行程草案。先用 get_weather 查目的地的天气，城市名写英文。\n第一行只写“通过”或“不通过”，然后各用一行说明：\n\n- 预算：合计是否超出旅行者的预算。\n- 天气：户外活动是否合适。\n- 节奏：每天不应超过三个地点。\n\n如果请求里没有行程，只回答“无需审核”。\n", "tools": ["get_weather"]}], "tools": [{"name": "get_weather", "idempotent": true, "kind": "python"}]}','2026-12-25 10:14:49.323727',2);
INSERT INTO "agents_app_teamversion" VALUES(3,1,'{"format": 1, "name": "办公助手", "description": "An office assistant in Chinese. A dispatcher that knows the time hands work to an email agent and a meeting-notes agent, each with its own skill. An example with sample data: no email is really sent.", "root": "dispatcher", "model": "scripted/office-assistant", "agents": [{"name": "dispatcher", "title": "调度员", "description": "了解用户的需求，把工作交给合适的同事。", "instruction": "你是办公助手的调度员。现在是 {now}。\n\n1. 关于日期和时间的问题，你自己回答。\n2. 写邮件交给 email_agent，整理会议纪要交给 notes_agent。把用户的原话完整地转交过去，\n   并把“明天”“下周一”这类说法换成具体日期。\n3. 如实转述同事的结果。会议纪要要原样给出，不要改写。\n", "sub_agents": ["email_agent", "notes_agent"], "delegation": {"style": "dispatcher"}}, {"name": "email_agent", "title": "邮件专员", "mode": "task", "description": "起草并发送邮件。缺少收件地址时会向用户询问。", "instruction": "你负责写邮件。先加载 email 技能，再按它的步骤办事。", "tools": ["deliver_email"], "skills": ["email"]}, {"name": "notes_agent", "title": "会议秘书", "mode": "single_turn", "description": "把零散的会议记录整理成纪要。", "instruction": "你负责整理会议纪要。先加载 meeting-notes 技能，再按它的步骤办事。", "skills": ["meeting-notes"]}], "tools": [{"name": "deliver_email", "description": "发送一封邮件。", "parameters": {"type": "object", "properties": {"to": {"type": "string", "description": "收件地址"}, "subject": {"type": "string", "description": "主题"}, "body": {"type": "string", "description": "正文"}}, "required": ["to", "subject", "body"]}, "kind": "fixed", "result": {"sent": true, "note": "这是示例，邮件没有真正发出。"}}], "skills": [{"name": "email", "hash": "b29bd3d5966cc99daad3"}, {"name": "meeting-notes", "hash": "e8822f9cc03afd1c52f3"}]}','2026-12-25 10:14:49.437637',3);
INSERT INTO "agents_app_teamversion" VALUES(4,1,'{"format": 1, "name": "Documentation pipeline", "description": "Documents a function in three steps, each with one skill: a tool wrapper, a generator and a reviewer. You approve between the steps. An example.", "root": "pipeline", "model": "scripted/docs-pipeline", "agents": [{"name": "pipeline", "title": "Pipeline", "kind": "sequential", "description": "Takes a Python function to a reviewed reference page.", "sub_agents": ["annotator", "writer", "reviewer"]}, {"name": "annotator", "title": "Annotator", "description": "Adds a docstring in the house style.", "instruction": "Load your skill, then answer with the person''s latest function and its new docstring.", "skills": ["docstring-style"], "output_key": "annotated"}, {"name": "writer", "title": "Writer", "description": "Turns the annotated code into a reference page.", "instruction": "Load your skill, then write the reference page for this code:\n\n{annotated}\n", "skills": ["api-reference"], "output_key": "page", "include_contents": "none", "require_confirmation": true}, {"name": "reviewer", "title": "Reviewer", "description": "Checks the page against the code, and scores it.", "instruction": "Load your skill, then review the page that you are given against this code:\n\n{annotated}\n", "skills": ["docs-review"], "output_key": "review", "include_contents": "none", "require_confirmation": true}], "skills": [{"name": "api-reference", "hash": "fea95ad18c11488d1400"}, {"name": "docs-review", "hash": "7b9892bd60e281fd4cc2"}, {"name": "docstring-style", "hash": "9da9e23164d4bc769a94"}]}','2026-12-25 10:14:49.557756',4);
INSERT INTO "agents_app_teamversion" VALUES(5,1,'{"format": 1, "name": "Weather desk", "description": "A lead reports the weather in the unit that you prefer, and hands greetings and farewells to two colleagues. Guards keep e-mail addresses and passwords from the models, and Sydney from the tool. An example with sample data.", "root": "lead", "model": "scripted/weather-desk", "state": {"unit": "Celsius"}, "guards": [{"at": "input", "matches": "[\\w.+-]+@[\\w-]+(\\.[\\w-]+)+", "action": "redact"}, {"at": "input", "matches": "(?i)\\bpassword\\b", "message": "Please keep passwords out of this chat. No model was sent your message."}], "agents": [{"name": "lead", "title": "Desk lead", "description": "Answers questions about the weather and changes the temperature unit.", "instruction": "You lead a weather desk. The person''s temperature unit is {unit}.\n\n- For the weather, call get_weather once for each city, all in one reply. Look it up afresh\n  every time, report only what it returns, and say that it is sample data.\n- If the person wants another unit, call set_unit before you look anything up.\n- If the message is only a greeting, transfer to greeter. If it is a goodbye, transfer to farewell.\n- For anything else, say in one sentence what the desk can do.\n", "tools": ["get_weather", "set_unit"], "sub_agents": ["greeter", "farewell"], "guards": [{"at": "tool", "matches": "(?i)\\bsydney\\b", "message": "This desk does not serve Sydney.", "tool": "get_weather", "argument": "city"}]}, {"name": "greeter", "title": "Greeter", "description": "Welcomes a person whose message is only a greeting.", "instruction": "Welcome the person to the weather desk in a sentence or two, by name if they gave one.\nIf their latest message is a goodbye, transfer to farewell.\nIf it is anything else but a greeting, transfer to lead without answering it.\n"}, {"name": "farewell", "title": "Farewell", "description": "Says goodbye to a person who is leaving.", "instruction": "Say a short, warm goodbye.\nIf the person''s latest message is only a greeting, transfer to greeter.\nIf it is anything else but a goodbye, transfer to lead without answering it.\n"}], "tools": [{"name": "get_weather", "idempotent": true, "kind": "python"}, {"name": "set_unit", "idempotent": true, "kind": "python"}]}','2026-12-25 10:14:49.598647',5);
INSERT INTO "agents_app_teamversion" VALUES(6,1,'{"format": 1, "name": "Travel planner", "description": "A planner checks the weather in several cities at once, then has a flight booker ask for your cabin and book with your approval. An example with sample data.", "root": "planner", "model": "scripted/travel-planner", "state": {"home": "London", "unit": "Celsius"}, "agents": [{"name": "planner", "title": "Planner", "description": "Plans trips and delegates the legwork.", "instruction": "You plan trips. Today is {now}. The traveller lives in {home}.\n\n1. For a trip or a question about the weather, call weather_checker once for each city,\n   all in one reply, so that they work at the same time.\n2. If the traveller wants a flight, call flight_booker with their home, the first city and the date.\n   Ask for the date if they gave none. Leave the cabin to flight_booker, which asks them itself.\n3. Sum up in a few lines. Report only what your delegates returned, and say that it is sample data.\n", "sub_agents": ["weather_checker", "flight_booker"]}, {"name": "weather_checker", "title": "Weather checker", "mode": "single_turn", "description": "Looks up the weather in one city. The request is the city''s name.", "instruction": "Call get_weather for the city in the request. Answer in one line with the city, the sky and the\ntemperature. If the tool has no data for it, say so and do not guess.\n", "tools": ["get_weather"]}, {"name": "flight_booker", "title": "Flight booker", "mode": "task", "description": "Books one flight. It asks the traveller for the cabin and for approval.", "instruction": "Book one flight for the traveller.\n\n1. Call search_flights.\n2. Tell the traveller the flight and both fares, and ask whether they want economy or business.\n3. Call book_flight with their choice. They are asked to approve that call, so do not ask yourself.\n   If they reject it, ask whether they want the other cabin or no flight.\n4. Call finish_task once the flight is booked, there is none, or they no longer want it.\n", "tools": ["search_flights", "book_flight"], "input_schema": {"type": "object", "properties": {"origin": {"type": "string", "description": "The city to leave from."}, "destination": {"type": "string", "description": "The city to fly to."}, "date": {"type": "string", "description": "The day of departure."}}, "required": ["origin", "destination", "date"]}, "output_schema": {"type": "object", "properties": {"booked": {"type": "boolean", "description": "Whether a seat was booked."}, "summary": {"type": "string", "description": "The flight, date, cabin and price, or why nothing was booked."}, "reference": {"type": "string", "description": "The booking reference, if there is one."}}, "required": ["booked", "summary"]}, "output_key": "booking"}], "tools": [{"name": "get_weather", "idempotent": true, "kind": "python"}, {"name": "search_flights", "idempotent": true, "kind": "python"}, {"name": "book_flight", "require_confirmation": true, "kind": "python"}]}','2026-12-25 10:14:49.666675',6);
INSERT INTO "agents_app_teamversion" VALUES(7,1,'{"format": 1, "name": "Bills", "root": "lead", "agents": [{"name": "lead", "description": "The lead.", "model": "openai/kept-lead", "skills": ["house-style"], "sub_agents": ["payer"]}, {"name": "payer", "mode": "task", "description": "The payer.", "model": "openai/kept-payer", "tools": ["pay"]}], "tools": [{"name": "pay", "parameters": {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}, "require_confirmation": true, "kind": "fixed", "result": "Payé ✓"}], "skills": [{"name": "house-style", "hash": "83d13e32535d5cdc880e"}]}','2026-12-25 10:14:50.619252',7);
CREATE TABLE "agents_app_token" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(100) NOT NULL, "digest" varchar(64) NOT NULL UNIQUE, "ending" varchar(4) NOT NULL, "created" datetime NOT NULL, "last_used" datetime NULL, "person_id" bigint NOT NULL REFERENCES "agents_app_person" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "agents_app_token" VALUES(1,'scripts','9a135a55e1fcc1b7d595d7ff90852bd7e4b117fa2172c2ebdbc680278708dfa0','fXWQ','2026-12-25 10:15:00.366143','2026-12-25 10:15:00.616358',1);
CREATE TABLE "agents_app_tool" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "sealed_headers" text NOT NULL, "name" varchar(64) NOT NULL UNIQUE, "definition" text NOT NULL, "is_limited" bool NOT NULL);
INSERT INTO "agents_app_tool" VALUES(1,'','get_weather','{"name": "get_weather", "kind": "python", "idempotent": true}',0);
INSERT INTO "agents_app_tool" VALUES(2,'','deliver_email','{"name": "deliver_email", "kind": "fixed", "description": "发送一封邮件。", "parameters": {"type": "object", "properties": {"to": {"type": "string", "description": "收件地址"}, "subject": {"type": "string", "description": "主题"}, "body": {"type": "string", "description": "正文"}}, "required": ["to", "subject", "body"]}, "result": {"sent": true, "note": "这是示例，邮件没有真正发出。"}}',0);
INSERT INTO "agents_app_tool" VALUES(4,'','set_unit','{"name": "set_unit", "kind": "python", "idempotent": true}',0);
INSERT INTO "agents_app_tool" VALUES(6,'','search_flights','{"name": "search_flights", "kind": "python", "idempotent": true}',0);
INSERT INTO "agents_app_tool" VALUES(7,'','book_flight','{"name": "book_flight", "kind": "python", "require_confirmation": true}',0);
INSERT INTO "agents_app_tool" VALUES(8,'','pay','{"name": "pay", "kind": "fixed", "parameters": {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}, "require_confirmation": true, "result": "Payé ✓"}',0);
CREATE TABLE "agents_app_tool_people" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "tool_id" bigint NOT NULL REFERENCES "agents_app_tool" ("id") DEFERRABLE INITIALLY DEFERRED, "person_id" bigint NOT NULL REFERENCES "agents_app_person" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "agents_app_tool_people" VALUES(1,8,1);
CREATE TABLE "agents_app_triggertest" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "should" text NOT NULL, "should_not" text NOT NULL, "model" varchar(200) NOT NULL, "chooser" varchar(100) NOT NULL, "results" text NOT NULL, "description" text NOT NULL, "ran" datetime NULL, "agent_id" bigint NULL UNIQUE REFERENCES "agents_app_agent" ("id") DEFERRABLE INITIALLY DEFERRED, "skill_id" bigint NULL UNIQUE REFERENCES "agents_app_skill" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "agents_app_worker" ("name" varchar(200) NOT NULL PRIMARY KEY, "seen" datetime NOT NULL);
CREATE TABLE "auth_group" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(150) NOT NULL UNIQUE);
CREATE TABLE "auth_group_permissions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "group_id" integer NOT NULL REFERENCES "auth_group" ("id") DEFERRABLE INITIALLY DEFERRED, "permission_id" integer NOT NULL REFERENCES "auth_permission" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "auth_permission" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "content_type_id" integer NOT NULL REFERENCES "django_content_type" ("id") DEFERRABLE INITIALLY DEFERRED, "codename" varchar(100) NOT NULL, "name" varchar(255) NOT NULL);
INSERT INTO "auth_permission" VALUES(1,1,'add_blob','Can add blob');
INSERT INTO "auth_permission" VALUES(2,1,'change_blob','Can change blob');
INSERT INTO "auth_permission" VALUES(3,1,'delete_blob','Can delete blob');
INSERT INTO "auth_permission" VALUES(4,1,'view_blob','Can view blob');
INSERT INTO "auth_permission" VALUES(5,2,'add_loadedexample','Can add loaded example');
INSERT INTO "auth_permission" VALUES(6,2,'change_loadedexample','Can change loaded example');
INSERT INTO "auth_permission" VALUES(7,2,'delete_loadedexample','Can delete loaded example');
INSERT INTO "auth_permission" VALUES(8,2,'view_loadedexample','Can view loaded example');
INSERT INTO "auth_permission" VALUES(9,3,'add_mcpserver','Can add mcp server');
INSERT INTO "auth_permission" VALUES(10,3,'change_mcpserver','Can change mcp server');
INSERT INTO "auth_permission" VALUES(11,3,'delete_mcpserver','Can delete mcp server');
INSERT INTO "auth_permission" VALUES(12,3,'view_mcpserver','Can view mcp server');
INSERT INTO "auth_permission" VALUES(13,4,'add_remotekey','Can add remote key');
INSERT INTO "auth_permission" VALUES(14,4,'change_remotekey','Can change remote key');
INSERT INTO "auth_permission" VALUES(15,4,'delete_remotekey','Can delete remote key');
INSERT INTO "auth_permission" VALUES(16,4,'view_remotekey','Can view remote key');
INSERT INTO "auth_permission" VALUES(17,5,'add_signinattempt','Can add sign in attempt');
INSERT INTO "auth_permission" VALUES(18,5,'change_signinattempt','Can change sign in attempt');
INSERT INTO "auth_permission" VALUES(19,5,'delete_signinattempt','Can delete sign in attempt');
INSERT INTO "auth_permission" VALUES(20,5,'view_signinattempt','Can view sign in attempt');
INSERT INTO "auth_permission" VALUES(21,6,'add_worker','Can add worker');
INSERT INTO "auth_permission" VALUES(22,6,'change_worker','Can change worker');
INSERT INTO "auth_permission" VALUES(23,6,'delete_worker','Can delete worker');
INSERT INTO "auth_permission" VALUES(24,6,'view_worker','Can view worker');
INSERT INTO "auth_permission" VALUES(25,7,'add_person','Can add person');
INSERT INTO "auth_permission" VALUES(26,7,'change_person','Can change person');
INSERT INTO "auth_permission" VALUES(27,7,'delete_person','Can delete person');
INSERT INTO "auth_permission" VALUES(28,7,'view_person','Can view person');
INSERT INTO "auth_permission" VALUES(29,8,'add_connection','Can add connection');
INSERT INTO "auth_permission" VALUES(30,8,'change_connection','Can change connection');
INSERT INTO "auth_permission" VALUES(31,8,'delete_connection','Can delete connection');
INSERT INTO "auth_permission" VALUES(32,8,'view_connection','Can view connection');
INSERT INTO "auth_permission" VALUES(33,9,'add_session','Can add session');
INSERT INTO "auth_permission" VALUES(34,9,'change_session','Can change session');
INSERT INTO "auth_permission" VALUES(35,9,'delete_session','Can delete session');
INSERT INTO "auth_permission" VALUES(36,9,'view_session','Can view session');
INSERT INTO "auth_permission" VALUES(37,10,'add_event','Can add event');
INSERT INTO "auth_permission" VALUES(38,10,'change_event','Can change event');
INSERT INTO "auth_permission" VALUES(39,10,'delete_event','Can delete event');
INSERT INTO "auth_permission" VALUES(40,10,'view_event','Can view event');
INSERT INTO "auth_permission" VALUES(41,11,'add_skill','Can add skill');
INSERT INTO "auth_permission" VALUES(42,11,'change_skill','Can change skill');
INSERT INTO "auth_permission" VALUES(43,11,'delete_skill','Can delete skill');
INSERT INTO "auth_permission" VALUES(44,11,'view_skill','Can view skill');
INSERT INTO "auth_permission" VALUES(45,12,'add_skillversion','Can add skill version');
INSERT INTO "auth_permission" VALUES(46,12,'change_skillversion','Can change skill version');
INSERT INTO "auth_permission" VALUES(47,12,'delete_skillversion','Can delete skill version');
INSERT INTO "auth_permission" VALUES(48,12,'view_skillversion','Can view skill version');
INSERT INTO "auth_permission" VALUES(49,13,'add_skillfile','Can add skill file');
INSERT INTO "auth_permission" VALUES(50,13,'change_skillfile','Can change skill file');
INSERT INTO "auth_permission" VALUES(51,13,'delete_skillfile','Can delete skill file');
INSERT INTO "auth_permission" VALUES(52,13,'view_skillfile','Can view skill file');
INSERT INTO "auth_permission" VALUES(53,14,'add_team','Can add team');
INSERT INTO "auth_permission" VALUES(54,14,'change_team','Can change team');
INSERT INTO "auth_permission" VALUES(55,14,'delete_team','Can delete team');
INSERT INTO "auth_permission" VALUES(56,14,'view_team','Can view team');
INSERT INTO "auth_permission" VALUES(57,15,'add_sharedvalue','Can add shared value');
INSERT INTO "auth_permission" VALUES(58,15,'change_sharedvalue','Can change shared value');
INSERT INTO "auth_permission" VALUES(59,15,'delete_sharedvalue','Can delete shared value');
INSERT INTO "auth_permission" VALUES(60,15,'view_sharedvalue','Can view shared value');
INSERT INTO "auth_permission" VALUES(61,16,'add_memory','Can add memory');
INSERT INTO "auth_permission" VALUES(62,16,'change_memory','Can change memory');
INSERT INTO "auth_permission" VALUES(63,16,'delete_memory','Can delete memory');
INSERT INTO "auth_permission" VALUES(64,16,'view_memory','Can view memory');
INSERT INTO "auth_permission" VALUES(65,17,'add_agent','Can add agent');
INSERT INTO "auth_permission" VALUES(66,17,'change_agent','Can change agent');
INSERT INTO "auth_permission" VALUES(67,17,'delete_agent','Can delete agent');
INSERT INTO "auth_permission" VALUES(68,17,'view_agent','Can view agent');
INSERT INTO "auth_permission" VALUES(69,18,'add_teamversion','Can add team version');
INSERT INTO "auth_permission" VALUES(70,18,'change_teamversion','Can change team version');
INSERT INTO "auth_permission" VALUES(71,18,'delete_teamversion','Can delete team version');
INSERT INTO "auth_permission" VALUES(72,18,'view_teamversion','Can view team version');
INSERT INTO "auth_permission" VALUES(73,19,'add_cancellation','Can add cancellation');
INSERT INTO "auth_permission" VALUES(74,19,'change_cancellation','Can change cancellation');
INSERT INTO "auth_permission" VALUES(75,19,'delete_cancellation','Can delete cancellation');
INSERT INTO "auth_permission" VALUES(76,19,'view_cancellation','Can view cancellation');
INSERT INTO "auth_permission" VALUES(77,20,'add_token','Can add token');
INSERT INTO "auth_permission" VALUES(78,20,'change_token','Can change token');
INSERT INTO "auth_permission" VALUES(79,20,'delete_token','Can delete token');
INSERT INTO "auth_permission" VALUES(80,20,'view_token','Can view token');
INSERT INTO "auth_permission" VALUES(81,21,'add_tool','Can add tool');
INSERT INTO "auth_permission" VALUES(82,21,'change_tool','Can change tool');
INSERT INTO "auth_permission" VALUES(83,21,'delete_tool','Can delete tool');
INSERT INTO "auth_permission" VALUES(84,21,'view_tool','Can view tool');
INSERT INTO "auth_permission" VALUES(85,22,'add_triggertest','Can add trigger test');
INSERT INTO "auth_permission" VALUES(86,22,'change_triggertest','Can change trigger test');
INSERT INTO "auth_permission" VALUES(87,22,'delete_triggertest','Can delete trigger test');
INSERT INTO "auth_permission" VALUES(88,22,'view_triggertest','Can view trigger test');
INSERT INTO "auth_permission" VALUES(89,23,'add_permission','Can add permission');
INSERT INTO "auth_permission" VALUES(90,23,'change_permission','Can change permission');
INSERT INTO "auth_permission" VALUES(91,23,'delete_permission','Can delete permission');
INSERT INTO "auth_permission" VALUES(92,23,'view_permission','Can view permission');
INSERT INTO "auth_permission" VALUES(93,24,'add_group','Can add group');
INSERT INTO "auth_permission" VALUES(94,24,'change_group','Can change group');
INSERT INTO "auth_permission" VALUES(95,24,'delete_group','Can delete group');
INSERT INTO "auth_permission" VALUES(96,24,'view_group','Can view group');
INSERT INTO "auth_permission" VALUES(97,25,'add_contenttype','Can add content type');
INSERT INTO "auth_permission" VALUES(98,25,'change_contenttype','Can change content type');
INSERT INTO "auth_permission" VALUES(99,25,'delete_contenttype','Can delete content type');
INSERT INTO "auth_permission" VALUES(100,25,'view_contenttype','Can view content type');
INSERT INTO "auth_permission" VALUES(101,26,'add_session','Can add session');
INSERT INTO "auth_permission" VALUES(102,26,'change_session','Can change session');
INSERT INTO "auth_permission" VALUES(103,26,'delete_session','Can delete session');
INSERT INTO "auth_permission" VALUES(104,26,'view_session','Can view session');
CREATE TABLE "django_content_type" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app_label" varchar(100) NOT NULL, "model" varchar(100) NOT NULL);
INSERT INTO "django_content_type" VALUES(1,'agents_app','blob');
INSERT INTO "django_content_type" VALUES(2,'agents_app','loadedexample');
INSERT INTO "django_content_type" VALUES(3,'agents_app','mcpserver');
INSERT INTO "django_content_type" VALUES(4,'agents_app','remotekey');
INSERT INTO "django_content_type" VALUES(5,'agents_app','signinattempt');
INSERT INTO "django_content_type" VALUES(6,'agents_app','worker');
INSERT INTO "django_content_type" VALUES(7,'agents_app','person');
INSERT INTO "django_content_type" VALUES(8,'agents_app','connection');
INSERT INTO "django_content_type" VALUES(9,'agents_app','session');
INSERT INTO "django_content_type" VALUES(10,'agents_app','event');
INSERT INTO "django_content_type" VALUES(11,'agents_app','skill');
INSERT INTO "django_content_type" VALUES(12,'agents_app','skillversion');
INSERT INTO "django_content_type" VALUES(13,'agents_app','skillfile');
INSERT INTO "django_content_type" VALUES(14,'agents_app','team');
INSERT INTO "django_content_type" VALUES(15,'agents_app','sharedvalue');
INSERT INTO "django_content_type" VALUES(16,'agents_app','memory');
INSERT INTO "django_content_type" VALUES(17,'agents_app','agent');
INSERT INTO "django_content_type" VALUES(18,'agents_app','teamversion');
INSERT INTO "django_content_type" VALUES(19,'agents_app','cancellation');
INSERT INTO "django_content_type" VALUES(20,'agents_app','token');
INSERT INTO "django_content_type" VALUES(21,'agents_app','tool');
INSERT INTO "django_content_type" VALUES(22,'agents_app','triggertest');
INSERT INTO "django_content_type" VALUES(23,'auth','permission');
INSERT INTO "django_content_type" VALUES(24,'auth','group');
INSERT INTO "django_content_type" VALUES(25,'contenttypes','contenttype');
INSERT INTO "django_content_type" VALUES(26,'sessions','session');
CREATE TABLE "django_migrations" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app" varchar(255) NOT NULL, "name" varchar(255) NOT NULL, "applied" datetime NOT NULL);
INSERT INTO "django_migrations" VALUES(1,'agents_app','0001_initial','2026-12-25 10:14:49.033415');
INSERT INTO "django_migrations" VALUES(2,'contenttypes','0001_initial','2026-12-25 10:14:49.043572');
INSERT INTO "django_migrations" VALUES(3,'contenttypes','0002_remove_content_type_name','2026-12-25 10:14:49.105130');
INSERT INTO "django_migrations" VALUES(4,'auth','0001_initial','2026-12-25 10:14:49.125991');
INSERT INTO "django_migrations" VALUES(5,'auth','0002_alter_permission_name_max_length','2026-12-25 10:14:49.134453');
INSERT INTO "django_migrations" VALUES(6,'auth','0003_alter_user_email_max_length','2026-12-25 10:14:49.141039');
INSERT INTO "django_migrations" VALUES(7,'auth','0004_alter_user_username_opts','2026-12-25 10:14:49.147156');
INSERT INTO "django_migrations" VALUES(8,'auth','0005_alter_user_last_login_null','2026-12-25 10:14:49.152320');
INSERT INTO "django_migrations" VALUES(9,'auth','0006_require_contenttypes_0002','2026-12-25 10:14:49.153517');
INSERT INTO "django_migrations" VALUES(10,'auth','0007_alter_validators_add_error_messages','2026-12-25 10:14:49.159448');
INSERT INTO "django_migrations" VALUES(11,'auth','0008_alter_user_username_max_length','2026-12-25 10:14:49.164528');
INSERT INTO "django_migrations" VALUES(12,'auth','0009_alter_user_last_name_max_length','2026-12-25 10:14:49.174021');
INSERT INTO "django_migrations" VALUES(13,'auth','0010_alter_group_name_max_length','2026-12-25 10:14:49.184269');
INSERT INTO "django_migrations" VALUES(14,'auth','0011_update_proxy_permissions','2026-12-25 10:14:49.206549');
INSERT INTO "django_migrations" VALUES(15,'auth','0012_alter_user_first_name_max_length','2026-12-25 10:14:49.213556');
INSERT INTO "django_migrations" VALUES(16,'sessions','0001_initial','2026-12-25 10:14:49.217220');
CREATE TABLE "django_session" ("session_key" varchar(40) NOT NULL PRIMARY KEY, "session_data" text NOT NULL, "expire_date" datetime NOT NULL);
CREATE INDEX "agents_app_signinattempt_name_11d24ed7" ON "agents_app_signinattempt" ("name");
CREATE INDEX "agents_app_signinattempt_address_959d6160" ON "agents_app_signinattempt" ("address");
CREATE INDEX "agents_app_signinattempt_time_4e438bb0" ON "agents_app_signinattempt" ("time");
CREATE UNIQUE INDEX "one_person_per_name" ON "agents_app_person" ((LOWER("username")));
CREATE INDEX "agents_app_connection_fallback_id_7497346a" ON "agents_app_connection" ("fallback_id");
CREATE UNIQUE INDEX "one_skill_per_name" ON "agents_app_skill" ("name") WHERE "deleted" IS NULL;
CREATE UNIQUE INDEX "one_team_per_name" ON "agents_app_team" ("name") WHERE "deleted" IS NULL;
CREATE INDEX "agents_app_memory_session_id_ff675e5b" ON "agents_app_memory" ("session_id");
CREATE INDEX "agents_app_memory_team_id_a0e28706" ON "agents_app_memory" ("team_id");
CREATE INDEX "agents_app_session_updated_a9caae0c" ON "agents_app_session" ("updated");
CREATE INDEX "agents_app_session_owner_id_9e21b300" ON "agents_app_session" ("owner_id");
CREATE INDEX "agents_app_session_version_id_914b8a70" ON "agents_app_session" ("version_id");
CREATE INDEX "agents_app_session_origin_id_66eff854" ON "agents_app_session" ("origin_id");
CREATE INDEX "agents_app_cancellation_version_id_9e5d26cd" ON "agents_app_cancellation" ("version_id");
CREATE INDEX "agents_app_token_person_id_4a9b5a0f" ON "agents_app_token" ("person_id");
CREATE UNIQUE INDEX "agents_app_tool_people_tool_id_person_id_de77455b_uniq" ON "agents_app_tool_people" ("tool_id", "person_id");
CREATE INDEX "agents_app_tool_people_tool_id_40baeef8" ON "agents_app_tool_people" ("tool_id");
CREATE INDEX "agents_app_tool_people_person_id_89c0f65e" ON "agents_app_tool_people" ("person_id");
CREATE INDEX "agents_app_skillversion_hash_06b32551" ON "agents_app_skillversion" ("hash");
CREATE INDEX "agents_app_skillversion_skill_id_32e0f54d" ON "agents_app_skillversion" ("skill_id");
CREATE INDEX "agents_app_skillfile_blob_id_6a6523a9" ON "agents_app_skillfile" ("blob_id");
CREATE INDEX "agents_app_skillfile_version_id_ebee9f61" ON "agents_app_skillfile" ("version_id");
CREATE INDEX "agents_app_sharedvalue_team_id_789d93bf" ON "agents_app_sharedvalue" ("team_id");
CREATE INDEX "agents_app_agent_team_id_6d728b3d" ON "agents_app_agent" ("team_id");
CREATE INDEX "agents_app_teamversion_team_id_1461eeab" ON "agents_app_teamversion" ("team_id");
CREATE INDEX "sessions_by_status" ON "agents_app_session" ("status", "updated");
CREATE INDEX "sessions_that_ask" ON "agents_app_session" ("updated") WHERE "pending_count" > 0;
CREATE UNIQUE INDEX "django_content_type_app_label_model_76bd3d3b_uniq" ON "django_content_type" ("app_label", "model");
CREATE UNIQUE INDEX "auth_group_permissions_group_id_permission_id_0cd325b0_uniq" ON "auth_group_permissions" ("group_id", "permission_id");
CREATE INDEX "auth_group_permissions_group_id_b120cbf9" ON "auth_group_permissions" ("group_id");
CREATE INDEX "auth_group_permissions_permission_id_84c5c92e" ON "auth_group_permissions" ("permission_id");
CREATE UNIQUE INDEX "auth_permission_content_type_id_codename_01ab375a_uniq" ON "auth_permission" ("content_type_id", "codename");
CREATE INDEX "auth_permission_content_type_id_2f476e4b" ON "auth_permission" ("content_type_id");
CREATE INDEX "django_session_expire_date_a5c62663" ON "django_session" ("expire_date");
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('agents_app_skillversion',6);
INSERT INTO "sqlite_sequence" VALUES('agents_app_skillfile',15);
INSERT INTO "sqlite_sequence" VALUES('agents_app_sharedvalue',2);
INSERT INTO "sqlite_sequence" VALUES('agents_app_agent',21);
INSERT INTO "sqlite_sequence" VALUES('agents_app_teamversion',7);
INSERT INTO "sqlite_sequence" VALUES('django_migrations',16);
INSERT INTO "sqlite_sequence" VALUES('django_content_type',26);
INSERT INTO "sqlite_sequence" VALUES('auth_permission',104);
INSERT INTO "sqlite_sequence" VALUES('auth_group',0);
INSERT INTO "sqlite_sequence" VALUES('agents_app_loadedexample',6);
INSERT INTO "sqlite_sequence" VALUES('agents_app_team',7);
INSERT INTO "sqlite_sequence" VALUES('agents_app_tool',8);
INSERT INTO "sqlite_sequence" VALUES('agents_app_skill',6);
INSERT INTO "sqlite_sequence" VALUES('agents_app_connection',1);
INSERT INTO "sqlite_sequence" VALUES('agents_app_person',1);
INSERT INTO "sqlite_sequence" VALUES('agents_app_tool_people',1);
INSERT INTO "sqlite_sequence" VALUES('agents_app_token',1);
COMMIT;
