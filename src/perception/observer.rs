//! Running the detectors on a picture, and keeping what is the driver's.

use std::sync::Arc;

use super::detection::suppress;
use super::occupant::{Occupant, occupants};
use super::{Detection, Hand, Label, Object, Observation, Presence, Search, Seat, Tddfa, Yolo, YuNet, hands};
use crate::frame::{Picture, Rect};
use crate::{Result, View};

/// Inside a car, one person often gets two boxes that overlap less than the usual 0.7.
const MAX_OVERLAP: f32 = 0.5;
/// What each crop around the head or a hand is scaled to.
const CROP_SIDE: usize = 256;

/// A detector, and what each of its classes means.
pub(crate) struct LabelledYolo {
    pub yolo: Yolo,
    pub labels: Vec<Label>,
}

impl LabelledYolo {
    fn label(&self, found: &Detection) -> Label {
        self.labels.get(found.class).copied().unwrap_or(Label::Ignore)
    }

    fn search(&self, picture: &Picture) -> Result<Vec<Detection>> {
        self.yolo.detect(picture, &Search { max_overlap: MAX_OVERLAP, ..Search::default() })
    }
}

/// The network for each cue that has one.
#[derive(Default)]
pub(crate) struct Observer {
    pub pose: Option<Arc<LabelledYolo>>,
    pub face: Option<Arc<YuNet>>,
    pub head: Option<Arc<Tddfa>>,
    pub hands: Option<Arc<LabelledYolo>>,
    pub wheel: Option<Arc<LabelledYolo>>,
    pub objects: Option<Arc<LabelledYolo>>,
}

impl Observer {
    /// `wheel` is where the rig says that the wheel is.
    pub(crate) fn observe(
        &self,
        picture: &Picture,
        view: View,
        wheel: Option<Rect>,
        seat: &mut Seat,
    ) -> Result<Observation> {
        let Rect { right: width, bottom: height, .. } = picture.bounds();
        let bodies = self.pose.as_ref().map(|pose| pose.search(picture)).transpose()?;
        let faces = self.face.as_ref().map(|face| face.detect(picture)).transpose()?.unwrap_or_default();
        let mut people = occupants(view, bodies.as_deref(), &faces);
        let heads: Vec<_> = people.iter().map(|person| person.head).collect();
        let driver = seat.choose(&heads, width).map(|index| people.remove(index));

        // A shoulder camera may see nothing of the driver but their hands.
        let hands_may_do = view == View::Shoulder && heads.is_empty();
        if let (Err(driver), false) = (driver, hands_may_do) {
            return Ok(Observation { width, height, driver, ..Observation::default() });
        }
        let driver = driver.ok();
        let (hands, wheel) = self.hands_and_wheel(picture, view, wheel, driver.as_ref(), &people)?;
        let unseen_head = hands
            .first()
            .map(|hand| Rect::around(hand.rect.centre(), 1.5 * hand.rect.size(), 1.5 * hand.rect.size()));
        let Some(head) = driver.map(|driver| driver.head).or(unseen_head) else {
            return Ok(Observation { width, height, wheel, ..Observation::default() });
        };

        let face = driver.and_then(|driver| driver.face);
        let angles = self
            .head
            .as_ref()
            .zip(face)
            .map(|(network, face)| network.estimate(picture, &face))
            .transpose()?;
        Ok(Observation {
            width,
            height,
            driver: Presence::Present,
            face,
            head: angles.filter(|angles| angles.is_finite()),
            pose: driver.and_then(|driver| driver.pose),
            wheel,
            searched: self.objects.is_some(),
            objects: self.objects(picture, &head, &hands)?,
            hands,
        })
    }

    fn hands_and_wheel(
        &self,
        picture: &Picture,
        view: View,
        wheel: Option<Rect>,
        driver: Option<&Occupant>,
        others: &[Occupant],
    ) -> Result<(Vec<Hand>, Option<Rect>)> {
        let found =
            self.hands.as_ref().map(|network| network.search(picture)).transpose()?.unwrap_or_default();
        let mut hands = match &self.hands {
            Some(network) => {
                let as_hand = |found: &Detection| {
                    if let Label::Hand(side) = network.label(found) { Some((side, found.rect)) } else { None }
                };
                hands::from_detections(
                    &found.iter().filter_map(as_hand).collect::<Vec<_>>(),
                    view,
                    driver,
                    others,
                )
            }
            None => driver
                .and_then(|driver| Some(hands::from_wrists(&driver.pose?, driver.head.size())))
                .unwrap_or_default(),
        };
        let wheel = match (wheel, &self.wheel) {
            (None, Some(network)) => {
                let same_network = self.hands.as_ref().is_some_and(|hands| Arc::ptr_eq(hands, network));
                let found = if same_network { found } else { network.search(picture)? };
                found.iter().find(|found| network.label(found) == Label::Wheel).map(|found| found.rect)
            }
            (known, _) => known,
        };
        hands
            .iter_mut()
            .for_each(|hand| hand.on_wheel = wheel.map(|wheel| hands::is_on_wheel(&hand.rect, &wheel)));
        Ok((hands, wheel))
    }

    fn objects(&self, picture: &Picture, head: &Rect, hands: &[Hand]) -> Result<Vec<Object>> {
        let Some(network) = &self.objects else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for region in hands::search_regions(head, hands) {
            found.extend(
                network.yolo.detect(
                    picture,
                    &Search { region: Some(region), side: CROP_SIDE, ..Search::default() },
                )?,
            );
        }
        let objects = suppress(found, MAX_OVERLAP).into_iter().filter_map(|found| {
            let Label::Object(kind) = network.label(&found) else { return None };
            Some(Object {
                kind,
                rect: found.rect,
                score: found.score,
                held: hands::is_held(&found.rect, head, hands),
            })
        });
        Ok(objects.collect())
    }
}
