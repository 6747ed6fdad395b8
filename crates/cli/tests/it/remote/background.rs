use serde_json::json;
use toolyard_testkit::Reply;

use super::{FAR_SECRET, Far};
use crate::support::Yard;

#[test]
fn the_model_hears_when_a_far_command_ends() {
    let far = Far::new("sandbox_mode = 'danger-full-access'\n");
    std::fs::write(far.path("token"), FAR_SECRET).unwrap();
    let slow = "until [ -e go ]; do sleep 0.05; done; cat token; echo ' built'; exit 3";
    let exec =
        |cmd| Reply::call("exec_command", json!({"cmd": cmd, "yield_time_ms": 250, "environment_id": "box"}));
    let work = Reply::from_fn(move |request| {
        match request.outline().into_iter().find(|line| line.contains("<background_result>")) {
            Some(notice) => Reply::text(notice),
            None => exec("touch go"),
        }
    });
    let (yard, _server) = Yard::serving([exec(slow), work.repeated()]);
    yard.configure(&format!("sandbox_mode = 'danger-full-access'\n{}", far.key()));
    let told = yard.run(&["run", "Build it"]).ok().says(&["exited with code 3: until"]).stdout;
    assert!(
        told.contains("exited with code 3") && told.contains(" built\\n") && !told.contains(FAR_SECRET),
        "{told}"
    );
}
