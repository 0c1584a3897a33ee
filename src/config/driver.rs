//! The settings that lead from pictures to a decision.

use super::settings::settings;

settings! {
    /// Rules outside the network that can only lower a decision.
    Guards {
        /// The least score that is ready.
        ready_from: f32 = 0.5, 0.3..=0.99;
        /// Eyes that have been shut for this long are not ready. No blink is half as long.
        eyes_shut_s: f32 = 0.8, 0.4..=1.0;
        /// Nor is a gaze that has been off the road for this long.
        looking_away_s: f32 = 1.0, 0.3..=1.0;
        /// With the eyes unseen and no sign of life for this long, the driver is never ready. Euro NCAP gives a
        /// system 10 s to say that it cannot see.
        no_sign_of_life_s: f32 = 10.0, 2.0..=10.0;
    }
}

settings! {
    /// When a camera has failed, and how often the costly networks look.
    Cameras {
        /// What a frame showed counts for this long. With no newer one, the camera has stalled.
        hold_s: f32 = 0.5, 0.2..=0.5;
        /// A camera with fewer live frames than this is too slow.
        min_rate_hz: f32 = 2.5, 2.0..=9.0;
        /// A picture is frozen once the driver's head has not moved in it for this long, whatever else has. In
        /// our real clips a sleeper's head moves at least every 0.4 s.
        frozen_s: f32 = 1.5, 0.5..=2.0;
        /// The least movement that counts, as a share of the head's size.
        least_movement_share: f32 = 0.0016, 0.001..=0.02;
        /// A picture is dark if no two parts of it differ by this share of the range from black to white.
        min_contrast_share: f32 = 0.039, 0.02..=0.3;
        /// The body, the hands and the cabin are looked at this often. The head and the eyes are at every tick,
        /// and so is the body while a hand is off the wheel.
        body_every_s: f32 = 0.2, 0.1..=0.4;
        /// While the driver's face is followed, the whole picture is searched for other people this often.
        search_every_s: f32 = 0.4, 0.1..=1.0;
    }
}

settings! {
    /// Telling the driver from a passenger.
    Seat {
        /// A second person counts once they have been seen for this long, as a false detection rarely is.
        company_s: f32 = 0.3, 0.1..=1.0;
        /// After this long they are a passenger, whose place is never forgotten.
        passenger_s: f32 = 1.0, 0.3..=2.0;
        /// The place of somebody who was seen for less is forgotten after this long.
        forget_s: f32 = 30.0, 5.0..=600.0;
        /// With no driving side given, whoever was there first is no longer taken for the driver once a passenger
        /// has been beside them for this long.
        doubt_s: f32 = 10.0, 1.0..=30.0;
        /// With the side given, somebody first seen alone in this share of the picture, on the other side, is the
        /// passenger.
        passenger_share: f32 = 0.35, 0.1..=0.5;
    }
}

settings! {
    /// When the eyes are shut.
    Eyes {
        /// The longest blink. Eyes that were shut for longer stay so until they are seen open.
        blink_s: f32 = 0.5, 0.2..=0.7;
        /// Shut eyes are open again once they have been read as open for this long, so one misreading ends nothing.
        reopened_s: f32 = 0.2, 0.2..=0.5;
        /// Lids that come down as the head moves down or aside by this much are following a glance. In sleep the
        /// lids go first.
        glance_deg: f32 = 9.0, 5.0..=45.0;
        /// They count as asleep only after this long, or twice as long while a phone is in use. They are not ready meanwhile.
        longest_glance_s: f32 = 5.0, 0.0..=6.0;
        /// The gap between the lids of usual open eyes, as a share of the distance between the outer corners.
        usual_gap_share: f32 = 0.075, 0.05..=0.1;
        /// A driver's own gap is learnt from their open eyes, but never as less than this share of the usual one.
        narrowest_share: f32 = 0.7, 0.6..=1.0;
        /// And never as more than this.
        widest_share: f32 = 1.2, 1.0..=1.5;
    }
}

settings! {
    /// Where the road is, from the road ahead.
    Gaze {
        /// To either side. openpilot allows the head 23 to 29 degrees.
        road_yaw_deg: f32 = 28.0, 15.0..=40.0;
        /// Down. openpilot allows the head 18 degrees.
        road_down_deg: f32 = 18.0, 10.0..=25.0;
        /// Up.
        road_up_deg: f32 = 28.0, 15.0..=40.0;
        /// The gaze is down below a plane that is tilted by this much: ADDW's area 3.
        down_plane_deg: f32 = 30.0, 20.0..=40.0;
        /// Past this to either side it is only away: ADDW's area 1.
        beside_deg: f32 = 55.0, 40.0..=90.0;
        /// With the eyes unseen, a look down is taken to go this many times as far as the head does.
        head_to_gaze: f32 = 1.5, 1.0..=2.0;
        /// Attention is back after this long on the road. UN R171, 5.5.4.2.5.2.1.
        back_on_road_s: f32 = 0.2, 0.1..=1.0;
        /// A turn of the head by this much is a sign of life.
        head_turn_deg: f32 = 12.0, 8.0..=30.0;
    }
}

settings! {
    /// Learning where the road is for a front camera that was never calibrated.
    RoadAhead {
        /// Until something is learnt, the camera may be this far to either side of the line of sight.
        mount_yaw_deg: f32 = 12.0, 0.0..=20.0;
        /// Or this far below it, as on a dashboard.
        mount_below_deg: f32 = 25.0, 0.0..=35.0;
        /// Or this far above it, as at a mirror.
        mount_above_deg: f32 = 7.0, 0.0..=15.0;
        /// A pose that such a camera could show for the road is used once it has been held for this long in all.
        first_guess_s: f32 = 1.0, 0.5..=60.0;
        /// Any other, once it has been held for this long. ADDW allows a minute for calibrating.
        trusted_s: f32 = 25.0, 20.0..=120.0;
        /// What was learnt fades over this long. openpilot's lasts six minutes.
        memory_s: f32 = 360.0, 240.0..=3600.0;
        /// No pose further to the side than this is learnt.
        max_yaw_deg: f32 = 70.0, 20.0..=75.0;
        /// Nor one that is further down than this, as screens and laps are below the road.
        max_down_deg: f32 = 18.0, 5.0..=25.0;
        /// Nothing is learnt while the car is known to be slower than this.
        min_speed_kmh: f32 = 10.0, 0.0..=50.0;
    }
}

settings! {
    /// When a behaviour starts and ends.
    Behaviours {
        /// The classifier looks this often.
        look_every_s: f32 = 0.4, 0.1..=0.5;
        /// The large model looks this often.
        large_every_s: f32 = 1.0, 0.5..=2.0;
        /// A phone is in use once it has been seen for this long, which takes two looks.
        phone_s: f32 = 0.4, 0.1..=1.0;
        /// Drinking, eating, smoking and described behaviours must last this long.
        lasting_s: f32 = 1.0, 0.1..=1.5;
        /// A behaviour has ended once it has been seen not to hold for this long.
        ended_s: f32 = 0.8, 0.3..=5.0;
        /// The mouth is wide open once the gap between the lips is this share of its width.
        wide_mouth_share: f32 = 0.5, 0.3..=1.0;
        /// It is a yawn after this long, which no syllable lasts.
        yawn_s: f32 = 1.2, 0.5..=3.0;
        /// Eyes that shut in a yawn raise no sleep alert, unless the mouth stays open for longer than this.
        longest_yawn_s: f32 = 6.0, 0.0..=8.0;
    }
}

settings! {
    /// When the driver is drowsy.
    Drowsiness {
        /// PERCLOS is over this much of the time in which the eyes were seen. Wierwille et al., 1994.
        window_s: f32 = 60.0, 30.0..=300.0;
        /// It is given once the eyes have been seen for this long.
        min_seen_s: f32 = 5.0, 1.0..=30.0;
        /// Only closures of this length or more count towards drowsiness, since PERCLOS is meant to be of slow ones.
        slow_closure_s: f32 = 0.3, 0.1..=0.5;
        /// The share of the window that they take in a drowsy driver. In a closed-circuit study of four-hour drives
        /// (Journal of Vision, VSS 2012) it was 0.06 at the start, 0.105 at a microsleep and 0.12 on leaving the lane.
        perclos_share: f32 = 0.12, 0.05..=0.3;
        /// Half of that is enough with two yawns or nods, or with blinks that last this long on average.
        long_blink_s: f32 = 0.5, 0.3..=1.0;
        /// Yawns and nods are counted over this long.
        signs_window_s: f32 = 300.0, 60.0..=900.0;
        /// This many of them are enough by themselves.
        signs: f32 = 4.0, 2.0..=20.0;
        /// A nod is a drop of the head by this much while the eyes are shut.
        nod_deg: f32 = 12.0, 5.0..=30.0;
    }
}
