use toolyard_imagegen::ImageGen;
use toolyard_testkit::{Agent, Modality, Probe, ToolShapes};

use crate::support::{KEY, TOOL, agent, model};

#[tokio::test]
async fn each_of_the_five_gates_withholds_the_tool_with_its_own_reason() {
    let keyed = || ImageGen::new().api_key(KEY);
    let shaped = |shapes| model([]).with_tool_shapes(shapes);
    let blind = model([]).edit_info(|info| info.input_modalities = vec![Modality::Text]);
    for (agent, reason) in [
        (Agent::builder(model([])).extension(keyed()), "the feature `image_generation` is off"),
        (agent(model([]), keyed().providers(["other"])), "`openai` is not set up for image generation"),
        (agent(shaped(ToolShapes::FunctionsOnly), keyed()), "`openai` cannot carry namespaces"),
        (agent(blind, keyed()), "the model takes no image input"),
        (agent(model([]), ImageGen::new()), "has been given no key"),
        (agent(model([]), ImageGen::new().api_key(" \n")), "is empty"),
        (agent(model([]), ImageGen::new().env_key("TOOLYARD_UNSET")), "`TOOLYARD_UNSET` holds none"),
    ] {
        let plan = Probe::new(agent).plan().await;
        assert!(plan.registered().is_empty());
        assert!(plan.why(TOOL).contains(reason), "{}", plan.why(TOOL));
    }
    for shapes in [ToolShapes::Native, ToolShapes::Lowered] {
        assert_eq!(Probe::new(agent(shaped(shapes), keyed())).plan().await.visible(), [TOOL]);
    }
}
