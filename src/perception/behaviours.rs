//! What the driver is busy with: a phone, a drink, food or a cigarette.

use super::round::Round;
use super::scene::{Memory, Scene, is_turn};
use super::{Behaviour, ObjectKind, Observation, Presence};
use crate::camera::Tick;
use crate::config::Behaviours;
use crate::frame::{Point, Rect};
use crate::model::{Architecture, Role};
use crate::networks::{EfficientNet, sigmoid};
use crate::{Model, Result, View};

/// What the classifier was trained on.
pub(super) const CLOSE: Framing = Framing { side: 3.5, below_face: 0.7 };
/// A hand this near to the mouth, in faces, could be putting something into it.
const AT_MOUTH: f32 = 0.9;
/// How the names of each behaviour's classes start, which is also the name of its threshold.
const CLASSES: [(Behaviour, &str); 4] = [
    (Behaviour::Phone, "phone"),
    (Behaviour::Drinking, "drink"),
    (Behaviour::Eating, "eat"),
    (Behaviour::Smoking, "smoke"),
];
/// Classifiers look in the ticks that the front and shoulder cameras leave their bodies out of.
const PHASE: usize = 1;
const AT_EAR: &str = "phone_ear";
const OBJECTS: [(Behaviour, ObjectKind); 2] =
    [(Behaviour::Phone, ObjectKind::Phone), (Behaviour::Drinking, ObjectKind::Drink)];

/// A square crop's side, and how far its middle is below the face's, in faces.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub side: f32,
    pub below_face: f32,
}

impl Framing {
    fn around(self, face: Rect) -> Rect {
        let (centre, side) =
            (face.centre() + Point::new(0.0, self.below_face * face.size()), self.side * face.size());
        Rect::around(centre, side, side)
    }
}

/// With no face to go by it is the whole picture, unless that would take in somebody else.
pub(super) fn crop(scene: &Scene, framing: Framing) -> Option<Rect> {
    if scene.seen.face.is_none() && scene.others.is_empty() {
        return Some(scene.picture.bounds());
    }
    Some(framing.around(scene.seen.face.or(scene.driver.map(|driver| driver.head))?))
}

/// How well a camera shows what the driver does: with a face, from the front or side, and with little cut off.
pub(crate) fn merit(view: View, seen: &Observation) -> f32 {
    let inside = |crop: Rect| crop.clipped(&[0.0, 0.0, seen.width, seen.height].into()).overlap(&crop);
    seen.face.map_or(0.0, |face| 1.0 + inside(CLOSE.around(face))) + f32::from(view != View::Shoulder)
}

/// The best camera to look through, if the `last` look through any was a `period` ago.
pub(super) fn best_due(
    scenes: &[Scene],
    last: fn(&Memory) -> Option<Tick>,
    period: fn(&Behaviours) -> f32,
) -> Option<View> {
    let last = scenes.iter().filter_map(|scene| last(scene.memory)).max();
    let due =
        scenes.iter().filter(|scene| is_turn(scene.tick, last, period(&scene.config.behaviours), PHASE));
    let merits = due
        .filter(|scene| scene.seen.driver == Presence::Present)
        .map(|scene| (merit(scene.view, &scene.seen), scene.view));
    merits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, view)| view)
}

/// Those that a model's own networks look for. A class with no threshold is not good enough to report.
pub(crate) fn looked_for(model: &Model) -> Vec<Behaviour> {
    let found: Vec<_> = match model.bundle().network(Role::Behaviours) {
        Some(network) => {
            CLASSES.iter().filter(|(_, name)| network.thresholds.contains_key(*name)).map(|it| it.0).collect()
        }
        None => OBJECTS.iter().filter(|_| model.has(Role::Objects)).map(|it| it.0).collect(),
    };
    found.into_iter().chain(model.has(Role::Landmarks).then_some(Behaviour::Yawning)).collect()
}

/// How the names of some classes start that are evidence for one behaviour.
struct Evidence {
    /// All of its own.
    family: &'static str,
    /// Those of them that count.
    counted: &'static str,
    /// Food and drink are often taken for each other, so the likelier has the evidence for both.
    twin: Option<&'static str>,
}

impl Evidence {
    fn for_family(family: &'static str) -> Self {
        let twin = [("drink", "eat"), ("eat", "drink")].into_iter().find(|(own, _)| *own == family);
        Self { family, counted: family, twin: twin.map(|(_, twin)| twin) }
    }

    /// Against all other classes.
    fn log_odds(&self, classes: &[String], logits: &[f32]) -> f32 {
        let [mut own, mut shared, mut rest] = [0.0; 3];
        for (class, odds) in classes.iter().zip(logits.iter().map(|logit| logit.exp())) {
            match class {
                _ if class.starts_with(self.counted) => own += odds,
                _ if class.starts_with(self.family) => {}
                _ if Some(&**class) == self.twin => shared += odds,
                _ => rest += odds,
            }
        }
        f32::ln(if own >= shared { (own + shared) / rest } else { own / (rest + shared) })
    }
}

fn has_hand_at_mouth(scene: &Scene) -> bool {
    scene.seen.face.is_some_and(|face| {
        let mouth = face.centre() + Point::new(0.0, 0.25 * face.size());
        scene.seen.hands.iter().any(|hand| hand.rect.distance(mouth) < AT_MOUTH * face.size())
    })
}

pub(super) fn classify<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let model = round.model;
    let record = model.bundle().network(Role::Behaviours);
    let (Some(network), Some((Architecture::EfficientNet(classes), thresholds))) = (
        model.network::<EfficientNet>(Role::Behaviours),
        record.map(|record| (&record.architecture, &record.thresholds)),
    ) else {
        return Ok(());
    };
    let best = best_due(scenes, |memory| memory.classified, |settings| settings.look_every_s);
    let wanted = |scene: &Scene| crop(scene, CLOSE).filter(|_| best == Some(scene.view));
    // SigLIP is the better judge of all but a phone.
    let looked_for = CLASSES
        .into_iter()
        .filter(|(behaviour, _)| *behaviour == Behaviour::Phone || model.siglip().is_none());
    let looked_for: Vec<_> = looked_for.filter(|(_, family)| thresholds.contains_key(*family)).collect();
    round.ask(network, scenes, wanted, move |scene, found| {
        scene.memory.classified = Some(scene.tick);
        for &(behaviour, family) in &looked_for {
            let mut evidence = Evidence::for_family(family);
            // With no face to crop to, a phone in a mount is in view too. So only one at the ear counts.
            if behaviour == Behaviour::Phone && scene.seen.face.is_none() && thresholds.contains_key(AT_EAR) {
                evidence.counted = AT_EAR;
            }
            let score = sigmoid(evidence.log_odds(classes, &found[0]) - thresholds[evidence.counted]);
            let is_possible = behaviour == Behaviour::Phone || has_hand_at_mouth(scene);
            scene
                .seen
                .behaviours
                .extend(score.is_finite().then_some((behaviour, if is_possible { score } else { 0.0 })));
        }
    });
    Ok(())
}

/// With no classifier, a phone or a drink that a detector finds in a hand is in use.
pub(super) fn by_objects(round: &mut Round, scenes: &mut [Scene]) -> Result<()> {
    for Scene { seen, .. } in
        scenes.iter_mut().filter(|scene| scene.seen.searched && !round.model.has(Role::Behaviours))
    {
        for (behaviour, kind) in OBJECTS {
            let best =
                seen.held().filter(|object| object.kind == kind).map(|object| object.score).reduce(f32::max);
            seen.behaviours.insert(behaviour, best.map_or(0.0, |score| 0.5 + score / 2.0));
        }
    }
    Ok(())
}
