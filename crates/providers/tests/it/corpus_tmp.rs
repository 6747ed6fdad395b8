use crate::wire::*; use crate::*; use toolyard_providers::WireApi;
#[test] fn recorded() { let mut n=0;
 for e in std::fs::read_dir("/work/shared/data/streams").unwrap() { let p=e.unwrap().path(); if p.extension().is_none_or(|e| e!="sse") {continue}
  let x: Value = serde_json::from_slice(&std::fs::read(p.with_extension("expected.json")).unwrap()).unwrap();
  let api: WireApi = serde_json::from_value(x["api"].clone()).unwrap();
  let body = std::fs::read_to_string(&p).unwrap();
  let (ev, err) = assembled(api, &body);
  assert_eq!(assembled(api,&body.replace("\n\n","\n")),(ev.clone(),err));
  let its = items(&ev);
  let calls: Vec<_> = its.iter().filter(|i| i.call_kind().is_some() && !i.is_incomplete()).collect();
  let want = x["calls"].as_array().unwrap(); assert_eq!(calls.len(), want.len(), "{p:?}");
  let norm=|v:&Value| v.as_str().and_then(|s| serde_json::from_str::<Value>(s).ok()).unwrap_or(v.clone());
  for (c,w) in calls.iter().zip(want) { let j=json!(c); assert_eq!(j["call_id"],w["call_id"]); assert_eq!(c.tool_name().unwrap().name(), w["name"]); assert_eq!(norm(j.get("arguments").unwrap_or(&j["input"])), norm(&w["arguments"]), "{p:?}"); }
  let t: String = its.iter().filter_map(|i| if let ResponseItem::Message(m)=i {Some(m.text())} else {None}).collect();
  assert_eq!(t, x["text"], "{p:?}"); assert_eq!(err.is_some(), x["end"]=="error", "{p:?}");
  assert_eq!(matches!(ev.last(), Some(ModelEvent::Completed(c)) if c.stop==StopReason::TokenLimit), x["end"]=="truncated");
  if let Some(ModelEvent::Completed(c))=ev.last() && let Some(c)=c.usage.and_then(|u|u.cost) {println!("{p:?} {c:.7}")} if err.is_some() {println!("{p:?} {err:?}")} n+=1; }
 println!("{n} recorded"); }
